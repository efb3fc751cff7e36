"""What the program remembers between runs."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
import platformdirs
from msgspec import Struct, json
from msgspec.structs import replace

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.report import ReportOptions, Section
from pgcaliper.store.atomic import write_atomically

Appearance = Literal["system", "light", "dark"]

MAX_RECENT_FILES = 12
_FIRST_SECTIONS = frozenset(Section) - {Section.HEADROOM, Section.EVIDENCE, Section.NOTES}
"""What the first release offered, without recording it."""


class RecentFile(Struct, frozen=True):
    path: str
    client: str
    server: str
    used_at: datetime


class Preferences(Struct, frozen=True, kw_only=True):
    report: ReportOptions = ReportOptions()
    recent: tuple[RecentFile, ...] = ()
    """Newest first."""
    geometry: bytes = b""
    appearance: Appearance = "system"
    offered_sections: frozenset[Section] = frozenset(Section)
    """Those that there were to choose from. A section that is added later starts as chosen."""

    def with_recent(self, path: Path, assessment: Assessment) -> "Preferences":
        newest = RecentFile(str(path.absolute()), assessment.client, assessment.server_name, datetime.now(UTC))
        return replace(self, recent=(newest, *self.without_recent(path).recent)[:MAX_RECENT_FILES])

    def without_recent(self, path: Path) -> "Preferences":
        return replace(self, recent=tuple(file for file in self.recent if file.path != str(path.absolute())))


def load_preferences() -> Preferences:
    """Never fails: whatever cannot be read takes its default, and the rest is kept."""
    try:
        stored = json.decode(_path().read_bytes(), type=dict[str, object])
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return Preferences()
    readable = {}
    for field in msgspec.structs.fields(Preferences):
        with suppress(KeyError, msgspec.ValidationError):
            readable[field.name] = msgspec.convert(stored[field.name], field.type)
    offered = readable.pop("offered_sections", _FIRST_SECTIONS)
    preferences = Preferences(**readable)
    sections = preferences.report.sections | (frozenset(Section) - offered)
    return replace(preferences, report=replace(preferences.report, sections=sections))


def save_preferences(preferences: Preferences) -> None:
    # A file name that is not valid Unicode cannot be written as JSON.
    recent = tuple(file for file in preferences.recent if file.path.encode(errors="replace").decode() == file.path)
    encoded = json.encode(replace(preferences, recent=recent), order="deterministic")
    write_atomically(_path(), json.format(encoded), private=True)


def _path() -> Path:
    return platformdirs.user_config_path("pgcaliper", appauthor=False) / "preferences.json"
