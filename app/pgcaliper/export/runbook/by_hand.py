"""The steps that no script takes, as each needs a decision on the spot."""

from collections.abc import Callable, Iterable

from pgcaliper.export.runbook.locks import lock_steps
from pgcaliper.export.runbook.safeguards import login_limit_steps, safeguard_steps
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.runbook import Step

BY_HAND = "Steps to take by hand"
TITLES: dict[str, str] = {
    CheckCode.BOTTLENECK: "For the blocked sessions",
    CheckCode.SAFEGUARDS: "For the safeguards",
    CheckCode.POOLING: "For the connection limit",
}
_STEPS: dict[str, Callable[[Assessment], Iterable[Step]]] = {
    CheckCode.BOTTLENECK: lock_steps,
    CheckCode.SAFEGUARDS: safeguard_steps,
    CheckCode.POOLING: login_limit_steps,
}


def steps_by_finding(assessment: Assessment) -> dict[str, tuple[Step, ...]]:
    """By the code of each finding that has some, calls for action and is not dismissed."""
    standing = (each for each in assessment.findings if each.severity.needs_action and not assessment.dismissed(each))
    steps = {each.code: tuple(_STEPS[each.code](assessment)) for each in standing if each.code in _STEPS}
    return {code: each for code, each in steps.items() if each}


def steps_by_hand(assessment: Assessment) -> tuple[Step, ...]:
    return tuple(step for steps in steps_by_finding(assessment).values() for step in steps)
