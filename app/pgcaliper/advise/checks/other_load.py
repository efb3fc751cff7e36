"""Did a batch run beside the everyday load?"""

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.findings import CheckCode, Finding, Severity

CODE = CheckCode.OTHER_LOAD
EXPLANATION = (
    "A nightly batch and daytime transactions have different needs: the batch needs large sorts and room for WAL, and "
    "the transactions need a warm cache. Advice for one time range of the day can miss the other."
)


def examine(sizing: Sizing) -> Finding:
    if not (batch := sizing.facts.text("workload.other_load")):
        return Finding(
            code=CODE, severity=Severity.NOT_APPLICABLE, title="No batch job was seen alongside the regular workload"
        )
    return Finding(
        code=CODE,
        severity=Severity.INFO,
        title="A batch job runs alongside the regular workload",
        seen=f"There were {batch}, and short transactions at other times.",
        meaning=EXPLANATION,
        action="Give the batch the work_mem that it needs through a role of its own, rather than server-wide.",
        hint="To see the advice for each load, choose its time range on Observe, or with --between.",
        confidence="medium",
        confidence_reason="It is based on the rows read and written per transaction.",
    )


CHECK = Check(
    CODE,
    "Batch beside transactions",
    EXPLANATION,
    ("Information when big scans or bulk writes fill one or two time ranges a day, and short transactions others.",),
    (sources.MANUAL_STATISTICS,),
    examine,
)
