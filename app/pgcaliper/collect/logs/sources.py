"""Gathers the logs among what a client sent, and says for each what was read."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pgcaliper.collect.logs.excerpts import read_excerpt
from pgcaliper.collect.logs.files import read_log
from pgcaliper.collect.ticket.text import Part, SourceLine, file_name, places
from pgcaliper.model.logs import Log, LogFormat
from pgcaliper.model.task import Task
from pgcaliper.model.units import counted


class LogSources:
    def __init__(self) -> None:
        self.logs: list[Log] = []
        self._streamed: list[Part] = []

    def stream(self, file: io.BufferedReader, name: str, task: Task) -> None:
        """For a log that is too large to be read line by line with the other texts."""
        log, cautions = read_log(file, file_name(name), task)
        cautions.append(f"{file_name(name)} was searched for the known log messages. Nothing else in it was read.")
        self._streamed += self._added(log, name, (), cautions)

    def recognise(self, lines: Sequence[SourceLine]) -> Iterator[Part]:
        """The first of the recognisers, so that no other takes a statement in a log for a setting."""
        yield from self._streamed
        for name, group in groupby(lines, lambda line: line.source):
            own = list(group)
            if excerpt := read_excerpt([line.text for line in own]):
                unknown = [own[index] for index in excerpt.unknown_errors]
                cautions = []
                if unknown:
                    cautions.append(
                        f"Not read: {counted(len(unknown), 'other error')} in the log, on {places(unknown)}."
                    )
                yield from self._added(excerpt.log, name, [own[index] for index in excerpt.used], cautions)
                yield Part("", (), errors_read=[own[index] for index in excerpt.known])

    def _added(self, log: Log, name: str, used: Iterable[SourceLine], cautions: list[str]) -> list[Part]:
        self.logs.append(log)
        if log.zone_assumed and log.messages:
            cautions.append(f"The time zone in {file_name(name)} is missing or ambiguous. Its times are taken as UTC.")
        if log.year_assumed and log.messages:
            cautions.append(f"The dates in {file_name(name)} have no year. The most recent such dates are taken.")
        first, *others = [each.label for each in log.formats if each is not LogFormat.BARE] or [LogFormat.BARE.label]
        return [Part(first, used, cautions=tuple(cautions)), *(Part(each, ()) for each in others)]
