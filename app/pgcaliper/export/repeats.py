"""Takes out of an appendix what the brief has printed, and turns a table of equal rows into a sentence.

Each appendix is written complete. So whatever the brief leaves out, by choice or for lack of room, stays in one.
"""

import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from pgcaliper.export.document import (
    Block,
    Charts,
    CommandPair,
    Conclusion,
    Detail,
    Details,
    Heading,
    Paragraph,
    Steps,
    Table,
)
from pgcaliper.model.runbook import Step
from pgcaliper.model.units import listed

_BLANK = ("", "–")


class Printed:
    """What the brief holds."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        blocks = list(blocks)
        self._charts = [chart for block in blocks if isinstance(block, Charts) for chart in block.charts]
        self._passages = {block for block in blocks if isinstance(block, Paragraph | Conclusion | Steps)}
        self._rows = {(block.columns, row) for block in blocks if isinstance(block, Table) for row in block.rows}
        self._steps = {
            step for each in blocks if isinstance(each, CommandPair) for step in (each.apply, each.roll_back)
        }
        texts = _strings(
            msgspec.to_builtins([block for block in blocks if not isinstance(block, Charts | CommandPair)])
        )
        summaries = (block.summary for block in blocks if isinstance(block, Charts))
        self._sentences = {each.rstrip(".") for text in (*texts, *summaries) for each in _sentences(text)}

    def left_of(self, blocks: Iterable[Block]) -> list[Block]:
        left = [condensed(rest) for block in blocks if (rest := self._rest(block))]
        while left and isinstance(left[-1], Heading) and not left[-1].severity:
            left.pop()
        return [
            block
            for block, following in zip(left, [*left[1:], None], strict=False)
            if not (isinstance(block, Heading) and isinstance(following, Heading) and _is_empty(block, following))
        ]

    def _rest(self, block: Block) -> Block | None:
        match block:
            case Charts():
                charts = tuple(chart for chart in block.charts if chart not in self._charts)
                return replace(block, charts=charts) if charts else None
            case Table():
                rows = tuple(row for row in block.rows if (block.columns, row) not in self._rows)
                title = f"{block.title}, continued" if block.title and rows != block.rows else block.title
                return replace(block, rows=rows, title=title) if rows else None
            case Paragraph() if not block.lead:
                return block if self._adds(block.text) else None
            case Paragraph() | Conclusion():
                return None if block in self._passages else block
            case Details():
                items = tuple(filter(None, map(self._detail, block.items)))
                return Details(items) if items else None
            case Steps():
                return None if block in self._passages else replace(block, steps=tuple(map(self._step, block.steps)))
        return block

    def _detail(self, detail: Detail) -> Detail | None:
        if any(map(self._adds, detail.lines)):
            return detail
        # A finding without its action would seem to have none.
        return replace(detail, lines=("See the summary.",), style="text") if detail.style == "key" else None

    def _step(self, step: Step) -> Step:
        if step not in self._steps:
            return step
        text = f"{step.text[:-1]}, run" if step.text.endswith(":") else f"{step.text} Use"
        return replace(step, text=f"{text} the commands that the action plan gives for this stage.", code="")

    def _adds(self, text: str) -> bool:
        return any(each.rstrip(".") not in self._sentences for each in _sentences(text))


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.)\s+|\n", text.strip())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _is_empty(heading: Heading, following: Heading) -> bool:
    """A listed heading may stand directly above one that is not listed, or above a finding."""
    return heading.severity is None and (not heading.listed or (following.listed and not following.severity))


def condensed(block: Block) -> Block:
    """A table loses its blank columns, and becomes a sentence if its rows are all alike."""
    if not isinstance(block, Table) or block.to_fill_in:
        return block
    used = [index for index, cells in enumerate(zip(*block.rows, strict=True)) if not set(cells) <= set(_BLANK)]
    columns = tuple(block.columns[index] for index in used)
    rows = tuple(tuple(row[index] for index in used) for row in block.rows)
    if len(rows) < 2 or len(columns) < 3 or len({row[1:] for row in rows}) > 1:
        return replace(block, columns=columns, rows=rows) if used else block
    values = "; ".join(f"{column.title}: {cell}" for column, cell in zip(columns[1:], rows[0][1:], strict=True))
    return Paragraph(f"{listed(row[0] for row in rows)} are alike. {values}.", block.title and f"{block.title}.")
