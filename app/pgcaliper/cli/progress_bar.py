"""One progress bar for work that has several phases."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from pgcaliper.system import is_terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_WIDTH = 20


class PhaseBar:
    """Drawn in place on a terminal. A log gets one line for each phase."""

    def __init__(self, phases: Mapping[str, float]) -> None:
        """`phases` has the name of each, in order, with its expected length."""
        self._phases = phases
        self._phase = next(iter(phases))
        self._done = 0.0
        self._display: Progress | None = None

    def begin(self, phase: str) -> None:
        self._phase = phase
        self.advance(0)
        if not is_terminal(sys.stderr):
            click.echo(f"[{'#' * round(self._done * _WIDTH):<{_WIDTH}}] {self._done:4.0%} {phase}", err=True)

    def advance(self, fraction: float) -> None:
        """To that fraction of the current phase. The bar never moves back."""
        lengths, index = list(self._phases.values()), list(self._phases).index(self._phase)
        self._done = max(self._done, (sum(lengths[:index]) + fraction * lengths[index]) / sum(lengths))
        if is_terminal(sys.stderr):
            self._draw()

    def clear(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None

    def _draw(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn

        if self._display is None:
            columns = BarColumn(), TaskProgressColumn(), "{task.description}"
            self._display = Progress(*columns, console=Console(stderr=True), transient=True)
            self._display.add_task(self._phase, total=1)
            self._display.start()
        self._display.update(self._display.task_ids[0], completed=self._done, description=self._phase)
