"""PostgreSQL's settings as an exporter gives them: numbers and switches only."""

import re
from collections.abc import Iterator

import numpy as np

from pgcaliper.collect.history.dialects import Settings
from pgcaliper.collect.history.queries import ExporterReader
from pgcaliper.collect.ticket.text import Given, SourceLine
from pgcaliper.collect.ticket.values import as_shown, definitions
from pgcaliper.interpret.history.gaps import changes
from pgcaliper.interpret.history.readings import Floats
from pgcaliper.interpret.rows import SettingRow
from pgcaliper.model.facts import major_version
from pgcaliper.model.history import SettingChange

TRACKED = (
    "shared_buffers",
    "work_mem",
    "effective_cache_size",
    "max_connections",
    "max_wal_size",
    "checkpoint_timeout",
)
"""Read over the whole period, to see when they changed."""
IO_TIMING = "track_io_timing"


class SettingsReader:
    def __init__(self, reader: ExporterReader, naming: Settings) -> None:
        self._reader, self._naming = reader, naming
        self._label = naming.name_label or "__name__"
        self._version: float | None = None

    def latest(self) -> list[SettingRow]:
        values = {labels.get(self._label, ""): value for labels, value in self._reader.at_the_end(self._query(".+"))}
        if number := next((value for label, value in values.items() if label.endswith("server_version_num")), None):
            self._version = major_version(f"{number // 10000:.0f}.{number // 100 % 100:.0f}")
        return list(filter(None, (self._row(label, value) for label, value in values.items())))

    def over_time(self) -> tuple[Floats | None, list[SettingChange]]:
        """track_io_timing in each sample, and the changes of the tracked settings."""
        columns = self._reader.over_grid(self._query("|".join((*TRACKED, IO_TIMING))), [self._label])
        timing = next((column for (label,), column in columns.items() if label.endswith(IO_TIMING)), None)
        found = [change for (label,), column in columns.items() for change in self._changes(label, column)]
        return timing, sorted((each for each in found if each.name != IO_TIMING), key=lambda each: each.time)

    def _changes(self, label: str, column: Floats) -> Iterator[SettingChange]:
        steps, times = changes(column), self._reader.grid.times
        for place in np.flatnonzero(steps):
            before, after = (self._row(label, float(value)) for value in (column[place] - steps[place], column[place]))
            if before and after:
                yield SettingChange(float(times[place]), after.name, before.shown, after.shown)

    def _query(self, names: str) -> str:
        naming, exporter = self._naming, self._reader.exporter
        if naming.name_label:
            selector = exporter.selector(naming.prefix, f'{naming.name_label}=~"{names}"')
        else:
            selector = exporter.selector("", f'__name__=~"{naming.prefix}({names})({"|".join(naming.suffixes)}|)"')
        return f"max by ({self._label})({selector})"

    def _row(self, label: str, value: float) -> SettingRow | None:
        name, unit = label.lower().removeprefix(self._naming.prefix), ""
        # A setting's own name can end in a suffix too.
        if name not in definitions() and (match := re.fullmatch(r"(.+)(_[a-z]+)", name)):
            name, unit = match[1], self._naming.suffixes.get(match[2], "?")
        if not (definition := definitions().get(name)) or definition.type not in ("bool", "integer", "real"):
            return None
        # The values that switch something off, 0 and -1, are not scaled.
        text = f"{value:.15g}{unit if value > 0 else ''}"
        try:
            shown = as_shown(Given(SourceLine("", 0, ""), name, text), self._version)
        except ValueError:
            return None
        return SettingRow(definition.name, shown, definition.context, "unknown", definition.unit or None)
