"""The steps that no script takes, as each needs a decision on the spot."""

from pgcaliper.export.runbook.locks import lock_steps
from pgcaliper.export.runbook.safeguards import safeguard_steps
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.runbook import Step

BY_HAND = "Steps to take by hand"


def steps_by_hand(assessment: Assessment) -> tuple[Step, ...]:
    unsafe = any(
        each.code == CheckCode.SAFEGUARDS and each.severity.needs_action and not assessment.dismissed(each)
        for each in assessment.findings
    )
    return *lock_steps(assessment), *(safeguard_steps(assessment) if unsafe else ())
