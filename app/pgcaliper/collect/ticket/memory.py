"""/proc/meminfo, and what `free` and `top` print."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.collect.ticket.top import top_headers
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Value
from pgcaliper.model.snapshot import Question
from pgcaliper.model.units import GB, KB, MB, TB, human_size

_MEMINFO = "/proc/meminfo"
_FIELD = re.compile(
    r"\s*(?:/proc/meminfo:)?(Mem(?:Total|Free|Available)|Buffers|Cached|Swap(?:Total|Free)|AnonPages|Mapped|Shmem|Slab"
    r"|PageTables|CommitLimit|Committed_AS|(?:Anon|Shmem)HugePages|HugePages_(?:Total|Free|Rsvd|Surp)|Hugepagesize"
    r"|Hugetlb):\s*(\d.*)"
)
_AMOUNT = r"\d{1,16}(?:[.,]\d{1,3}){0,4}(?:[KMGTP]i?|B)?"
_ROW = re.compile(rf"\s*([^\s:]{{2,14}}) ?:((?:\s*{_AMOUNT}(?=\s|$)){{3,7}})")
_MEMORY_ROWS = {"Mem", "Mem.", "Speicher", "Memoria", "Память"}
_SWAP_ROWS = {"Swap", "Auslager", "Échange", "Inter.", "Подкачка"}
_COMMAND = re.compile(r"(?:^|[$#%>]\s*|/|sudo |(?:&&|;|--) )free((?: +-[-\w=]+(?: \d+)?)*)\s*(?:$|[:;&|])")
_MENTION = re.compile(r"\bfree((?: +-[-\w]+)+)")
_POWERS = {"b": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_LONG_FLAG = re.compile(r"--(?:bytes|[kmgtp](ibi|ebi|ilo|ega|iga|era|eta))")
_UNIT_FLAGS = {1: "-b", KB: "-k", MB: "-m", GB: "-g"}
# Without its command, a bare total is read only if one unit alone puts it in this range.
_USUAL_MEMORY = 400 * MB, 3 * TB
_POSSIBLE_MEMORY = 16 * MB, 32 * TB
_LINES_TO_COMMAND = 6
ONE_HOST = "Give the text of one host at a time."


@dataclass(frozen=True)
class _Free:
    used: list[SourceLine]
    sizes: dict[str, int]
    """By the names of /proc/meminfo."""
    caution: str = ""
    program: str = "free"


def recognise_memory(lines: Sequence[SourceLine]) -> Iterator[Part]:
    found = [(line, match[1], match[2]) for line in lines if (match := _FIELD.fullmatch(line.text))]
    values = {name: _meminfo_value(line, name, value) for line, name, value in found}
    exact = [(line, int(value.split()[0]) * KB) for line, name, value in found if name == "MemTotal"]
    tops = [_Free(used, sizes, program="top") for used, sizes in top_headers(lines)]
    for cut in (each for each in tops if not each.sizes):
        yield Part("", cut.used, unread={"host.memory.total": cut.used[0]})
    outputs = [each for each in tops if each.sizes]
    known_total = exact[0][1] if exact else outputs[0].sizes["MemTotal"] if outputs else None
    for at in _rows_of_free(lines):
        output = _free(lines, at, known_total)
        if isinstance(output, Question):
            yield Part("", [lines[at]], questions=(output,))
        else:
            outputs.append(output)
    _require_one_host([*exact, *((output.used[0], output.sizes["MemTotal"]) for output in outputs)])
    rounded = {name: f"{size // KB} kB" for output in outputs for name, size in output.sizes.items()}
    files = {_MEMINFO: "".join(f"{name}: {value}\n" for name, value in (rounded | values).items())}
    if found:
        yield Part(_MEMINFO, [line for line, _, _ in found], files)
    for output in outputs:
        if exact:
            yield Part(output.program, output.used)
        else:
            name = f"{output.program} and {_MEMINFO}" if found else output.program
            yield Part(
                output.program, output.used, files, {}, {_MEMINFO: name}, (output.caution,) if output.caution else ()
            )


def _meminfo_value(line: SourceLine, name: str, value: str) -> str:
    counts_pages = name.startswith("HugePages_")
    match = re.fullmatch(r"(\d{1,15})" if counts_pages else r"(\d{1,15})\s*[kK]B", value, re.ASCII)
    if not match:
        expected = "a whole number" if counts_pages else "a whole number of kB"
        raise Failure(f"{name}, on {line.place}, is not {expected}.", "Ask for /proc/meminfo again, unedited.")
    return match[1] if counts_pages else f"{match[1]} kB"


def _require_one_host(totals: Sequence[tuple[SourceLine, int]]) -> None:
    if totals:
        (first, least), *_, (last, most) = sorted([totals[0], *totals], key=lambda total: total[1])
        # `free -g` drops up to a whole GB.
        if most - least > max(GB if least % GB == 0 else 0, most // 10):
            raise Failure(
                f"The text gives two sizes of RAM: {human_size(least)} on {first.place}, and {human_size(most)} on "
                f"{last.place}.",
                ONE_HOST,
            )


def _rows_of_free(lines: Sequence[SourceLine]) -> list[int]:
    return [at for at, line in enumerate(lines) if (row := _ROW.fullmatch(line.text)) and row[1] in _MEMORY_ROWS]


def _free(lines: Sequence[SourceLine], at: int, known_total: int | None) -> _Free | Question:
    line = lines[at]
    before = [each.text for each in lines[max(at - _LINES_TO_COMMAND, 0) : at] if each.source == line.source]
    after = [each for each in lines[at + 1 : at + _LINES_TO_COMMAND] if each.source == line.source]
    rows = [(each, row[1], row[2].split()) for each in (line, *after) if (row := _ROW.fullmatch(each.text))]
    flags, mentioned = _flags(before)
    base = 1000 if flags and "--si" in flags else KB
    amounts, swap = rows[0][2], [row for row in rows if row[1] in _SWAP_ROWS][:1]
    # Before 2014 the last column was the cache.
    has_available = len(amounts) >= 6 and any(
        re.search("available|verfügbar|disponible|доступно", text) for text in before[-3:]
    )

    def sizes_in(unit: int) -> dict[str, int]:
        sizes = {"MemTotal": _size(amounts[0], unit, base), "MemFree": _size(amounts[2], unit, base)}
        if has_available:
            sizes["MemAvailable"] = _size(amounts[-1], unit, base)
        for _, _, figures in swap:
            # Each column is rounded apart, and `used` the most finely.
            total, used = (_size(each, unit, base) for each in figures[:2])
            sizes |= {"SwapTotal": total, "SwapFree": max(total - used, 0)}
        return sizes

    if not (total := _size(amounts[0], 1, base)):
        raise Failure(f"free rounds the RAM down to nothing on {line.place}.", "Ask for the output of free -m.")
    unit = 1 if amounts[0][-1].isalpha() else _unit_from_flags(flags, base) if flags is not None else 0
    caution = ""
    if not _POSSIBLE_MEMORY[0] <= total * unit <= _POSSIBLE_MEMORY[1]:
        units = _units_that_fit(total, known_total, mentioned) if not amounts[0][-1].isalpha() else []
        if len(units) != 1:
            return _which_unit(line, {unit: sizes_in(unit) for unit in units})
        unit = units[0]
        caution = f"No command fits the output of free. It is read as that of free {_UNIT_FLAGS[unit]}, by its figures."
    if unit >= 1000**3:
        caution += " free rounded the RAM down to whole GB; /proc/meminfo has it exactly."
    return _Free([line, *(row[0] for row in swap)], sizes_in(unit), caution.strip())


def _size(amount: str, unit: int, base: int) -> int:
    number = re.sub(r"[A-Za-z]", "", amount)
    if not (suffix := amount.removeprefix(number)):
        # free prints no decimals without a suffix, so a separator was put in for thousands.
        return int(re.sub(r"[.,]", "", number)) * unit
    whole, _, decimals = number.replace(",", ".").partition(".")
    factor: int = (KB if suffix.endswith("i") else base) ** _POWERS[suffix[0].lower()]
    return round(float(f"{whole}.{decimals.replace('.', '')}") * factor)


def _flags(before: Sequence[str]) -> tuple[list[str] | None, list[str] | None]:
    """Those of the command that printed the row, and those that a sentence near it mentions. Either may be missing."""
    for text in reversed(before):
        text = text.strip(" `*")
        if command := _COMMAND.search(text):
            return command[1].split(), None
        if named := _MENTION.search(text):
            return None, named[1].split()
        if _ROW.fullmatch(text):
            break
    return None, None


def _unit_from_flags(flags: Sequence[str], base: int) -> int:
    unit = base
    for flag in flags:
        if long := _LONG_FLAG.fullmatch(flag):
            unit = (base if long[1] in ("ibi", "ebi") else 1000) ** _POWERS[flag[2]]
        elif re.fullmatch(r"-[a-zA-Z]+", flag) and (letters := re.findall("[bkmg]", flag)):
            unit = base ** _POWERS[letters[-1]]
    return unit


def _units_that_fit(total: int, known_total: int | None, mentioned: Sequence[str] | None) -> list[int]:
    if known_total:
        return [min(_UNIT_FLAGS, key=lambda unit: abs(total * unit - known_total))]
    low, high = _USUAL_MEMORY
    units = [unit for unit in _UNIT_FLAGS if low <= total * unit <= high]
    # A sentence may ask for a command that was not the one run. It can confirm the smaller size, and never the larger.
    return units[:1] if mentioned and units[:1] == [_unit_from_flags(mentioned, KB)] else units


def _which_unit(line: SourceLine, sizes_by_unit: dict[int, dict[str, int]]) -> Question:
    if not sizes_by_unit:
        raise Failure(
            f"The output of free on {line.place} gives no size that a server's RAM could have.",
            "Put its command, such as free -m, on the line above its heading, or ask for /proc/meminfo.",
        )
    keys = {"MemTotal": "host.memory.total", "MemAvailable": "host.memory.available"}
    readings: dict[str, dict[str, Value]] = {
        f"{human_size(sizes['MemTotal'])} (free {_UNIT_FLAGS[unit]})": {
            key: sizes[name] for name, key in keys.items() if name in sizes
        }
        for unit, sizes in sizes_by_unit.items()
    }
    return Question(
        f"The output of free on {line.place} has no unit: the RAM could be {' or '.join(readings)}.", readings
    )
