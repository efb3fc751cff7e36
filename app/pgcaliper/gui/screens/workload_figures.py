"""The figures at the top of Observe."""

from pgcaliper.gui.widgets.figure_tiles import Figure
from pgcaliper.interpret.observation.database_time import LEAST_DATABASE_TIME
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import human_number
from pgcaliper.model.vocabulary import TERMS

_LATENCY = "workload.transaction_time"


def workload_figures(assessment: Assessment) -> list[Figure]:
    """Averages over the time range that the advice rests on, from the observed facts alone."""
    facts = Facts(assessment.observed)

    def shown(key: str) -> str:
        return TERMS[key].show(facts[key].value) if facts.known(key) else ""

    def number(value: float | None) -> str:
        return "" if value is None else human_number(round(value, 2))

    active = assessment.profile.active_sessions if assessment.profile else None
    latency = "Database time per transaction." if facts.known(_LATENCY) else f"Unknown: {facts[_LATENCY].source}"
    return [
        Figure("TPS", number(facts.number("workload.transactions_per_second")), "Transactions per second, on average."),
        Figure("Average latency", shown(_LATENCY) or _instead_of_latency(assessment), latency),
        Figure("Active sessions", number(active), "Sessions that were running a statement, on average."),
        Figure("Hit ratio", shown("workload.hit_ratio"), "The share of page requests found in shared_buffers."),
        Figure("Host CPU", shown("workload.cpu_busy"), "The whole host, including processes other than PostgreSQL."),
    ]


def _instead_of_latency(assessment: Assessment) -> str:
    profile = assessment.profile
    if profile and profile.long_blocker:
        return "blocked"
    time = Facts(assessment.observed).number("workload.database_time")
    return "light load" if time is not None and time < LEAST_DATABASE_TIME else ""
