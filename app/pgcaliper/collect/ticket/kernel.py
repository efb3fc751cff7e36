"""The kernel's settings, as sysctl or cat prints them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.markup import plain, proposed_or_past
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.model.facts import measured

SYSCTLS = ("overcommit_memory", "overcommit_ratio", "overcommit_kbytes", "swappiness", "zone_reclaim_mode")
_NAMES = "|".join(SYSCTLS)
_SYSCTL = re.compile(rf"\s*(?:vm\.|/proc/sys/vm/)({_NAMES}) ?[=:] ?(\d{{1,15}})(?:\s+#.*)?", re.ASCII)
_CAT = re.compile(rf".{{0,200}}\bcat /proc/sys/vm/({_NAMES})")


def recognise_sysctls(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """One that is given two values, or is headed as proposed, is left to be listed as not read."""
    found: dict[str, dict[int, list[SourceLine]]] = defaultdict(lambda: defaultdict(list))
    for at, line in enumerate(lines):
        if "vm" not in line.text:
            continue
        if match := _SYSCTL.fullmatch(plain(line).text):
            found[match[1]][int(match[2])].append(line)
        elif match := _CAT.fullmatch(line.text):
            printed = "".join(each.text.strip() for each in lines[at + 1 : at + 2])
            if re.fullmatch(r"[0-9]{1,15}", printed):
                found[match[1]][int(printed)] += lines[at : at + 2]
    doubtful = {*proposed_or_past([plain(line) for line in lines])} if found else set()
    for name, by_value in found.items():
        (value, used), *others = by_value.items()
        if not others and not doubtful.intersection(used):
            yield Part("sysctl", used, facts={f"host.vm.{name}": measured(value, "The text sent")})
