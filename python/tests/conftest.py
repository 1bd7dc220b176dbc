from pathlib import Path

import aggrow
import pytest


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[2]


@pytest.fixture
def db(tmp_path):
    return aggrow.open(tmp_path / "shop")
