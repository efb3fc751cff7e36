"""/proc/cpuinfo, and what `lscpu` prints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pgcaliper.collect.ticket.memory import ONE_HOST
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.collect.ticket.vulnerabilities import FOLDER, STATE
from pgcaliper.interpret.cpu import CPUINFO, ONLINE
from pgcaliper.interpret.files import cpu_list_length, integer
from pgcaliper.model.errors import Failure

_FIELD = re.compile(r"(\s*(?:/proc/cpuinfo:)?([A-Za-z#][\w ()#-]{0,60}?)\s*:\s*)(.*)")
_CPUINFO_SIGNS = {"model name", "flags", "vendor_id", "CPU implementer", "timebase"}
_CPUINFO_FIELDS = {*_CPUINFO_SIGNS, "processor", "siblings", "cpu family", "microcode", "bugs", "CPU part", "cpu"}
_CPUINFO_FIELDS |= {"platform", "# processors"}
_LSCPU_FIELDS = {"Architecture", "CPU(s)", "On-line CPU(s) list", "Model name", "Flags", "Hypervisor vendor"}
_LSCPU_FIELDS |= {"NUMA node(s)", "Vendor ID"}
# For each architecture, the line by which /proc/cpuinfo shows it, and the field that holds the model.
_ARCHITECTURES = {
    "x86_64|i.86": ("cpu family: 0", "model name"),
    "aarch64|arm64": ("CPU implementer:", "model name"),
    "ppc64.*": ("timebase: 0", "cpu"),
    "s390x?": ("vendor_id: IBM/S390", "model name"),
}
_DMI = "/sys/class/dmi/id"
_NODES = "/sys/devices/system/node"
_MOST_NODES = 1024
_LATE_FLAGS = {"hypervisor", "lahf_lm", "pti", "ssbd", "ibrs", "ibpb", "arat", "dtherm", "xsaveopt"}
_FLAGS_ALONE = re.compile(r"\s*[a-z0-9_]+(?: [a-z0-9_]+)*(?: ?(?:[>$…]|\.{3}))?")
# lscpu takes the colons out of a mitigation's text.
_HAD_A_COLON = re.compile(r"(?<=[;,] )(IBPB|STIBP|PBRSB-eIBRS|BHI|VMX|KVM) (?!on VMEXIT|before|only)")


@dataclass(frozen=True)
class _Field:
    name: str
    value: str
    lines: list[SourceLine]


def recognise_cpu(lines: Sequence[SourceLine]) -> Iterator[Part]:
    found = list(_fields(lines))
    cpuinfo = [each for each in found if each.name in _CPUINFO_FIELDS]
    lscpu = [each for each in found if each.name in _LSCPU_FIELDS]
    states = [each for each in found if each.name[0].isupper() and re.fullmatch(STATE, each.value)]
    for names in ("model name", "flags"), ("CPU(s)", "Architecture"):
        _require_one_host([each for each in found if each.name in names])
    summary = (
        _lscpu(lscpu, states) if any(each.name.endswith("(s)") or each.name == "Flags" for each in lscpu) else None
    )
    if any(each.name in _CPUINFO_SIGNS for each in cpuinfo):
        yield _cpuinfo(cpuinfo, summary)
        if summary:
            stand_ins = {path: name for path, name in summary.stand_ins.items() if path != CPUINFO}
            yield Part(summary.title, summary.used, summary.files, {}, stand_ins, summary.cautions)
    elif summary or (summary := _lscpu([], states) if any(map(_is_labelled, states)) else None):
        yield summary


def _is_labelled(state: _Field) -> bool:
    return state.name.startswith("Vulnerability ")


def _fields(lines: Sequence[SourceLine]) -> Iterator[_Field]:
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if match := _FIELD.fullmatch(line.text):
            column, start = len(match[1].expandtabs()), at
            is_flags = match[2] in ("flags", "Flags")
            while at < len(lines) and _continues(lines[at].text, lines[at - 1].text, column, is_flags=is_flags):
                at += 1
            whole = [line, *lines[start:at]]
            yield _Field(match[2], _unwrapped(whole, column, match[3]), whole)


def _continues(text: str, previous: str, column: int, *, is_flags: bool) -> bool:
    """A terminal wraps a value under itself, and e-mail to the margin."""
    if column > 12 and text.startswith(" " * column):
        return True
    return is_flags and len(previous) > 50 and _FLAGS_ALONE.fullmatch(text) is not None


def _unwrapped(lines: Sequence[SourceLine], column: int, value: str) -> str:
    """Some versions of lscpu fill each line to its last column, and so break `pcid` in two."""
    width = max(len(line.text) for line in lines)
    mid_word = all(len(line.text) >= width - 1 for line in lines[:-1])
    for previous, line in pairwise(lines):
        in_column = line.text.startswith(" " * column) and line.text[column] != " "
        value += ("" if mid_word and in_column and len(previous.text) == width else " ") + line.text.strip()
    return value


def _require_one_host(found: Sequence[_Field]) -> None:
    first: dict[str, _Field] = {}
    for each in found:
        if (earlier := first.setdefault(each.name, each)).value.split() != each.value.split():
            raise Failure(
                f"The text describes two machines: {each.name} on {earlier.lines[0].place} differs from that on "
                f"{each.lines[0].place}.",
                ONE_HOST,
            )


def _flag_lines(flags: str) -> tuple[list[str], tuple[str, ...]]:
    """A flag that is missing counts as absent, so a list that was cut short is used only if it has both PCID flags."""
    names = {*flags.split()}
    # A pager marks the cut with a sign. Without one, a list in the kernel's order shows it by ending early.
    cut = re.search(r"[^\w\s]", flags.replace("sse4.", "sse4_")) or (
        flags.startswith("fpu ") and names.isdisjoint(_LATE_FLAGS)
    )
    if cut and not {"pcid", "invpcid"} <= names:
        return [], ("The CPU's flags are cut short, so they were not used.",)
    return [f"flags: {flags}"] if flags else [], ()


def _cpuinfo(found: Sequence[_Field], summary: Part | None) -> Part:
    first = {each.name: each.value for each in reversed(found)}
    numbers = {number for each in found if each.name == "processor" and (number := integer(each.value)) is not None}
    flags, cautions = _flag_lines(first.pop("flags", ""))
    whole = numbers and min(numbers) == 0 and len(numbers) >= (integer(first.get("siblings")) or 0)
    counted = summary and ONLINE in summary.files
    if numbers and not whole and not counted:
        cautions += (f"{CPUINFO} is cut short, so the CPUs were not counted.",)
    kept = [f"processor: {number}" for number in sorted(numbers) if whole and not counted]
    kept += dict.fromkeys(f"{each.name}: {each.value}" for each in found if each.name not in ("processor", "flags"))
    text = "\n".join([*kept, *flags, summary.files.get(CPUINFO, "") if summary else ""])
    return Part(CPUINFO, [line for each in found for line in each.lines], {CPUINFO: text}, cautions=cautions)


def _lscpu(found: Sequence[_Field], states: Sequence[_Field]) -> Part:
    values = {each.name: each.value for each in reversed(found)}
    described, cautions = _flag_lines(values.get("Flags", ""))
    kinds = [each for name, each in _ARCHITECTURES.items() if re.fullmatch(name, values.get("Architecture", ""))]
    sign, model = kinds[0] if kinds else ("", "model name")
    # Only x86 lists its features as `flags`.
    described = [] if sign and not sign.startswith("cpu family") else described
    described += [sign] if sign else []
    described += [f"{model}: {values['Model name']}"] if "Model name" in values else []
    files = {CPUINFO: "\n".join(described)} if described else {}
    if count := cpu_list_length(values.get("On-line CPU(s) list", "")) or integer(values.get("CPU(s)")):
        files[ONLINE] = f"0-{count - 1}"
    if vendor := values.get("Hypervisor vendor"):
        files[f"{_DMI}/sys_vendor"] = "Hyper-V" if vendor == "Microsoft" else vendor
    for node in range(min(integer(values.get("NUMA node(s)")) or 0, _MOST_NODES)):
        files[f"{_NODES}/node{node}/cpulist"] = ""
    for each in states:
        name = each.name.removeprefix("Vulnerability ").lower().replace(" ", "_")
        files[f"{FOLDER}/{name}"] = _as_the_kernel_says(each.value)
    stand_ins = dict.fromkeys((CPUINFO, ONLINE, _DMI, _NODES), "lscpu")
    return Part("lscpu", [line for each in (*found, *states) for line in each.lines], files, {}, stand_ins, cautions)


def _as_the_kernel_says(state: str) -> str:
    if not state.startswith("Mitigation;"):
        return state
    return _HAD_A_COLON.sub(r"\1: ", state.replace("Mitigation;", "Mitigation:", 1))
