"""The example in examples/counters."""

import subprocess
import sys
from pathlib import Path

TRACKER = Path(__file__).parents[3] / "examples" / "counters" / "tracker.py"


def dashboard(way, server):
    command = [sys.executable, TRACKER, way, "--uri", server.uri, "--hits", "300"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_both_ways_print_what_mongod_counts(server, mongod):
    expected = dashboard("counters", mongod)
    assert "Feb 20" in expected
    assert dashboard("counters", server) == expected
    assert dashboard("rollups", server) == expected
