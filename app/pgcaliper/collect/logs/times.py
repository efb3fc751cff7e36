"""The time at the start of a log line, in the forms of PostgreSQL, PgBouncer, dmesg, syslog and the journal."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from pgcaliper.assets import resource

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SECONDS = r":([0-5]\d(?:[.,]\d{1,9})?)"
_ISO = re.compile(rf"(20\d\d[-/]\d\d[-/]\d\d[ T]\d\d:\d\d){_SECONDS} ?([+-]\d\d(?::?\d\d)?|[A-Z]{{1,4}}\b)?", re.ASCII)
_SYSLOG = re.compile(rf"\b({'|'.join(_MONTHS)}) +(\d\d?) (\d\d:\d\d){_SECONDS}(?: (20\d\d)\b)?", re.ASCII)
_EPOCH = re.compile(r'(?<![\d.])([12]\d{9}\.\d{3,6})(?!\d)|__REALTIME_TIMESTAMP" ?: ?"(\d{10})\d{6}"', re.ASCII)


class Time(NamedTuple):
    seconds: float
    """Since the epoch."""
    zone_assumed: bool = False
    year_assumed: bool = False


def time_in(text: str) -> Time | None:
    if match := _ISO.search(text):
        minute = _minute(match[1], match[3])
        return minute and Time(minute.seconds + float(match[2].replace(",", ".")), minute.zone_assumed)
    if match := _SYSLOG.search(text):
        minute = _syslog_minute(match[1], int(match[2]), match[3], match[5])
        return minute and Time(minute.seconds + float(match[4].replace(",", ".")), True, not match[5])
    match = _EPOCH.search(text)
    return Time(float(match[1] or match[2])) if match else None


@lru_cache(maxsize=64)
def _minute(written: str, zone: str | None) -> Time | None:
    try:
        moment = datetime.fromisoformat(written.replace("/", "-")).replace(tzinfo=UTC)
    except ValueError:
        return None
    hours = _offset(zone or "")
    return Time((moment - timedelta(hours=hours or 0)).timestamp(), zone_assumed=hours is None)


@cache
def _zones() -> dict[str, int]:
    rows = (line.split("\t") for line in resource("logs", "zones.tsv").read_text(encoding="utf-8").splitlines()[1:])
    return {name: int(hours) for name, hours in rows}


def _offset(zone: str) -> float | None:
    if not zone.startswith(("+", "-")):
        return _zones().get(zone)
    hours = int(zone[1:3]) + (int(zone[-2:]) / 60 if len(zone) > 3 else 0)
    return None if hours > 14 else -hours if zone[0] == "-" else hours


@lru_cache(maxsize=64)
def _syslog_minute(month: str, day: int, clock: str, year: str | None) -> Time | None:
    date = f"{_MONTHS.index(month) + 1:02}-{day:02} {clock}"
    if year:
        return _minute(f"{year}-{date}", None)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    candidates = (_minute(f"{tomorrow.year - ago}-{date}", None) for ago in range(5))
    return next((each for each in candidates if each and each.seconds <= tomorrow.timestamp()), None)
