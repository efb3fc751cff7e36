"""Is a safeguard switched off, or is something under way that ends in an outage?"""

import re
from dataclasses import replace
from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import safeguards_hazards as rules
from pgcaliper.advise.checks.logged_hazards import logged_hazards
from pgcaliper.advise.sizing.lock_tables import GROWTH_FACTOR, LOCK_TABLES, choose_lock_tables
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences, unknown_finding
from pgcaliper.model.effects import Effect
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.hazards import ABANDONED_AFTER
from pgcaliper.model.plan import Change
from pgcaliper.model.units import counted, human_duration, human_size, listed

CODE = CheckCode.SAFEGUARDS
EXPLANATION = (
    "fsync and full_page_writes let the database survive a crash, and autovacuum clears away dead rows. A failing "
    "archiver or an abandoned replication slot fills the disk with WAL. Old transactions hold back vacuum, and "
    "wraparound stops all writes. No tuning makes up for any of these."
)
MOST_IN_TITLE = 3
_finding = partial(
    Finding, code=CODE, meaning=EXPLANATION, confidence_reason="It follows from what the server reports."
)


def propose(sizing: Sizing) -> list[Change]:
    reason = "Enlarges the lock table, which the logs show to have been full."
    sizes = choose_lock_tables(sizing.server)
    return [change for name, size in sizes.items() for change in sizing.setting(name, size, CODE, reason)]


def examine(sizing: Sizing) -> Finding:
    server = sizing.server
    results = [(each, each.find(server)) for each in rules.SAFEGUARDS if each.applies(server)]
    hazards = [*logged_hazards(server), *(replace(hazard, meaning=each.meaning) for each, hazard in results if hazard)]
    hazards.sort(key=lambda hazard: hazard.severity.rank)
    unseen = [each for each, _ in results if not sizing.facts.known(each.key)]
    not_checked = f"Not checked: {listed(each.subject for each in unseen)}." if unseen else ""
    if hazards:
        return _finding(
            severity=hazards[0].severity,
            title=_title(hazards),
            meaning=sentences(*dict.fromkeys(hazard.meaning for hazard in hazards)),
            seen="\n".join(filter(None, (*(hazard.seen for hazard in hazards), not_checked))),
            action="\n".join(dict.fromkeys(hazard.remedy for hazard in hazards)),
            asks_for=tuple(each.key for each in unseen),
        )
    if unseen:
        return unknown_finding(
            CODE,
            f"{len(unseen)} of {counted(len(results), 'safeguard')} could not be checked",
            not_checked,
            "Inspect the server with a role that has pg_monitor, or look the values up and enter them.",
            *(each.key for each in unseen),
        )
    return _finding(
        severity=Severity.OK,
        title="Durability and the other safeguards are in order",
        seen=sentences(f"Checked: {listed(each.subject for each, _ in results)}."),
        action="Nothing to do.",
    )


def _title(hazards: list[rules.Hazard]) -> str:
    # Several share one line, so only the worst keeps its consequence.
    others = (re.sub("^A ", "a ", hazard.title.partition(", so ")[0]) for hazard in hazards[1:MOST_IN_TITLE])
    named = "; ".join((hazards[0].title, *others))
    return named + (f"; and {len(hazards) - MOST_IN_TITLE} more" if len(hazards) > MOST_IN_TITLE else "")


CHECK = Check(
    CODE,
    "Safeguards",
    EXPLANATION,
    (
        "A warning when fsync, full_page_writes or autovacuum is off. On a managed service fsync and archiving are the "
        "provider's responsibility. full_page_writes may be off on ZFS, and on a provider's own storage layer.",
        f"A warning when archiving fails, stalls, has no command or is {human_size(rules.LARGE_RETAINED)} behind. The "
        f"same for an inactive slot that retains {human_size(rules.NOTABLE_RETAINED)} of WAL "
        f"({human_size(rules.LARGE_RETAINED)} on a standby), holds back vacuum by {rules.OLD_SLOT_XMIN:,} "
        f"transactions, or has been inactive for {human_duration(rules.LONG_INACTIVE)}. Either is critical when the "
        f"WAL retained exceeds the free disk, or would fill it within {human_duration(rules.DISK_FULL_SOON)}.",
        f"A warning from a transaction ID or multixact age of {rules.OLD_IDS:,}, or up to twice that where autovacuum "
        f"is set to freeze late. Critical from {rules.CRITICAL_IDS:,}.",
        f"A warning for a transaction open for {human_duration(rules.OLD_TRANSACTION)}, idle for "
        f"{human_duration(ABANDONED_AFTER)}, or prepared for {human_duration(rules.OLD_PREPARED_TRANSACTION)}.",
        "Critical when a synchronous standby that commits wait for is not connected.",
        "Critical when the logs show a full lock table, a full disk, a warning of wraparound, a crashed process, "
        "or a standby that stopped for a setting below its primary's.",
        f"The plan makes a full lock table {GROWTH_FACTOR} times as large, unless the server has standbys or runs on "
        "huge pages.",
        "What could not be seen is unknown, and never a pass. The plan changes none of the others, as each needs a "
        "decision by whoever owns it.",
    ),
    (sources.MANUAL_WAL, sources.MANUAL_VACUUM, sources.MANUAL_ARCHIVING),
    examine,
    propose,
    settings=tuple(LOCK_TABLES.values()),
    effect=lambda _sizing, _change: Effect("The size of the lock table changes in proportion."),
)
