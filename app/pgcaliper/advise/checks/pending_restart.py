"""Will the next restart bring in changes that nobody remembers?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import unknown_finding
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import counted, listed

CODE = CheckCode.PENDING_RESTART
EXPLANATION = (
    "Some settings take effect only at a restart. One that was changed and left waiting will arrive with the next "
    "restart, planned or not, and can keep the server from starting."
)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION)


def examine(sizing: Sizing) -> Finding:
    details = sizing.facts.setting_details
    waiting = sorted(name for name, detail in details.items() if detail.pending_restart)
    only_text = sizing.facts.known("server.from_text") and not sizing.facts.known("server.privileges")
    if not waiting and (not details or only_text or sizing.server.version < 9.5):
        return unknown_finding(
            CODE,
            "Whether any setting is waiting for a restart is unknown",
            "PostgreSQL reports this only from version 9.5."
            if details and not only_text
            else "Only the running server can tell.",
            "Compare the configuration files with the running values before any restart.",
        )
    if not waiting:
        return _finding(
            severity=Severity.OK,
            title="No setting is waiting for a restart",
            seen="The running values match the files as they were last loaded.",
            action="Nothing to do.",
            confidence_reason="The server reports it; an edit made since the last reload would not show.",
        )
    return _finding(
        severity=Severity.WARNING,
        title=f"{counted(len(waiting), 'changed setting is', 'changed settings are')} waiting for a restart",
        seen=f"The files hold a new value for {listed(waiting)}. This assessment uses the running values.",
        action="Find out who changed them and why, then keep or revert each before the next restart.",
        confidence_reason="The server reports it.",
        effect="The next restart changes only what is meant to change.",
    )


CHECK = Check(
    CODE,
    "Settings waiting for a restart",
    EXPLANATION,
    ("A warning when the server marks any setting that was collected as pending a restart.",),
    (sources.MANUAL_SETTINGS,),
    examine,
)
