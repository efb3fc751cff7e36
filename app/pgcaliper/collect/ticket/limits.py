"""A container's limits, in the units of Docker and of Kubernetes."""

import re
from typing import Literal

from pgcaliper.interpret.entry import parse_entry
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Fact, measured
from pgcaliper.model.vocabulary import TERMS

Units = Literal["docker", "kubernetes"]
_QUANTITY = re.compile(r"(\d{1,18}(?:\.\d{1,9})?(?:e\d{1,2})?) ?([A-Za-z]{0,3})", re.ASCII)
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


def stated_limit(key: str, text: str, units: Units, source: str) -> dict[str, Fact]:
    """Empty for text that is no such limit."""
    match = _QUANTITY.fullmatch(text.strip())
    factor = match and _factor(match[2], units)
    if not match or not factor:
        return {}
    amount = float(match[1]) * factor
    try:
        value = parse_entry(key, f"{amount:.0f}B" if TERMS[key].unit.in_bytes else f"{amount:.3f}")
    except Failure:
        return {}
    return {key: measured(value, source)}


def _factor(suffix: str, units: Units) -> float | None:
    """Docker's units are all binary. For Kubernetes only Gi is, G is decimal, and m is a thousandth."""
    if suffix.lower() in ("", "b"):
        return 1
    if units == "kubernetes" and suffix == "m":
        return 0.001
    if not re.fullmatch(r"[kmgt]i?b?" if units == "docker" else r"[kmgt]i?", suffix.lower()):
        return None
    base = 1024 if units == "docker" or suffix.endswith("i") else 1000
    return float(base ** _POWERS[suffix[0].lower()])
