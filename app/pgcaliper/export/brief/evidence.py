"""The second page: the load, who causes it, the forecast, memory and headroom."""

from collections.abc import Iterator

from msgspec.structs import replace

from pgcaliper.export import headroom
from pgcaliper.export.diagnosis_tables import BLOCKERS, BY_APPLICATION, diagnosis_tables
from pgcaliper.export.document import Block, Charts, Table
from pgcaliper.export.figures import sessions_chart
from pgcaliper.export.finding_tables import CONNECTIONS, POOLS, finding_tables
from pgcaliper.export.sections.findings import memory_chart, memory_fit
from pgcaliper.export.trends import trend_chart
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.plan import Advice

_MOST_ROWS = 4
_LOAD = "Each column is the average number of sessions that were working or waiting, split by what they waited for."
_FORECAST = "The same work at other sizes of the cache; lower is better. The band is the uncertainty in the misses."


def evidence(assessment: Assessment, cuts: int) -> Iterator[Block]:
    if not (advice := assessment.advice):
        return
    yield from load(assessment)
    if (limit := assessment.trend_limit) and cuts < 4:
        trend = next(each for each in assessment.trends if each.subject == limit.subject)
        yield Charts((trend_chart(trend),), "The trend that reaches a limit first.")
    for title, table in list(_who(assessment).items())[: 0 if cuts > 3 else 1 if cuts or advice.outlook else 2]:
        yield replace(table, title=title, rows=table.rows[:_MOST_ROWS])
    # A forecast that supports leaving the cache alone is left to the appendix.
    if (outlook := advice.outlook) and outlook.advised != outlook.today and cuts < 5:
        yield Charts((outlook.chart,), _FORECAST)
    if advice.budgets and cuts < 3:
        caches_files = not assessment.facts.platform.own_storage
        yield Charts((memory_chart(advice.budgets, caches_files),), summary=memory_fit(advice.budgets, caches_files))
    if cuts < 4:
        yield from _headroom(advice)


def load(assessment: Assessment, server: str = "") -> Iterator[Block]:
    if chart := sessions_chart(assessment):
        yield Charts((replace(chart, title=f"{server}: {chart.title.lower()}") if server else chart,), _LOAD)


def _who(assessment: Assessment) -> dict[str, Table]:
    """The tables that name the sessions, pools and applications behind the findings, the most telling first."""
    pressing = {each.code for each in assessment.findings if each.severity.needs_action}
    tables = diagnosis_tables(assessment.facts) | finding_tables(assessment, CheckCode.POOLING)
    wanted = {
        BLOCKERS: CheckCode.BOTTLENECK in pressing,
        POOLS: CheckCode.POOLING in pressing,
        CONNECTIONS: CheckCode.POOLING in pressing and POOLS not in tables,
        # The first page has this as a chart where there is a bottleneck.
        BY_APPLICATION: CheckCode.BOTTLENECK not in pressing,
    }
    return {title: tables[title] for title, is_wanted in wanted.items() if is_wanted and title in tables}


def _headroom(advice: Advice) -> Iterator[Block]:
    if advice.capacity and (chart := headroom.headroom_chart(advice.capacity, advice.planned_capacity, nearest=3)).rows:
        yield Charts((chart,), "The nearest limits, with their ranges, if the mix of work stays the same.")
