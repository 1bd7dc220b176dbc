"""What both trackers take in and give out."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("America/New_York")
SCREENS = [0, 800, 1024, 1280, 1440, 1920]
TOP = 5


@dataclass(frozen=True)
class Hit:
    site: str
    ts: datetime
    visitor: int
    width: int
    browser: str
    country: str
    path: str
    referrer: str
    term: str


@dataclass(frozen=True)
class Dashboard:
    """One site in one month."""

    days: dict[int, tuple[int, int]]
    """Views and unique visitors, by the day of the month."""
    charts: dict[str, list[tuple[str, int]]]
    """For each other report, its labels and their views, the most first."""


def ranked(views: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(views.items(), key=lambda row: (-row[1], row[0]))
