"""The step that refills the buffer cache after a restart, with pg_prewarm."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from pgcaliper.assets import resource
from pgcaliper.export.runbook import sql_scripts
from pgcaliper.export.runbook.platform import PlatformSteps
from pgcaliper.export.runbook.sql_scripts import escaped_name
from pgcaliper.model.activity import quoted
from pgcaliper.model.forecast import Relation
from pgcaliper.model.plan import Disruption, Stage
from pgcaliper.model.runbook import Step
from pgcaliper.model.units import listed, percent

FILE = "prewarm.sql"
MOST_OF_THE_BUFFERS = 0.9
_FIRST_WITH_PREWARM = 9.4

_CACHED = """SELECT c.oid
  FROM (VALUES {rows}) AS cached (database, name, bytes)
  JOIN (pg_class c JOIN pg_namespace n ON n.oid = relnamespace)
    ON cached.name = quote_ident(nspname) || '.' || quote_ident(relname)
 WHERE cached.database = current_database()
 ORDER BY bytes::float / greatest(relpages, 1) DESC"""
_MOST_USED = """SELECT oid FROM pg_class
 WHERE relkind IN ('r', 'i', 'm', 't') AND relpersistence <> 't' AND pg_stat_get_blocks_fetched(oid) > 0
   AND relnamespace NOT IN (SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema'))
 ORDER BY pg_stat_get_blocks_fetched(oid)::float / greatest(relpages, 1) DESC"""


def steps(platform: PlatformSteps, stage: Stage) -> list[Step]:
    """Empty unless the stage empties a cache that is worth refilling."""
    facts = platform.facts
    restarts = stage.disruption in (Disruption.RESTART, Disruption.REBOOT)
    wanted = stage.cached or any(change.name == "shared_buffers" for change in stage.changes)
    if not (restarts and wanted) or facts.platform.own_storage or (facts.major_version or 10) < _FIRST_WITH_PREWARM:
        return []
    if stage.cached:
        databases = listed(map(quoted, dict.fromkeys(each.database for each in stage.cached)))
        what = f"in {databases} to load the tables and indexes that took most of the cache"
        share, relations = _share_by_database(stage.cached), _CACHED.format(rows=_rows(stage.cached))
    else:
        what = "in the busiest database to load the tables and indexes that its statistics show were used most"
        share, relations = str(MOST_OF_THE_BUFFERS), _MOST_USED
    text = (
        f"Optional: the buffers start empty, so run {FILE} {what}. It reads from the disk at full speed, and stops at "
        f"{percent(MOST_OF_THE_BUFFERS)} of shared_buffers. It installs pg_prewarm for its own transaction only, and "
        "skips what the role may not read."
    )
    template = resource("psql", FILE).read_text(encoding="utf-8").strip()
    script = template.format(share=share, relations=textwrap.indent(relations, "    "))
    return [Step(text, f"\\i {FILE}", "sql", FILE, script, sql_scripts.refusals(platform.another_server()))]


def _rows(relations: Sequence[Relation]) -> str:
    rows = (f"({_text(each.database)}, {_text(each.name)}, {each.cached:d})" for each in relations)
    return ",\n               ".join(rows)


def _share_by_database(relations: Sequence[Relation]) -> str:
    """The databases divide the new buffers as they did the old ones, so that together they stay within the limit."""
    cached: Counter[str] = Counter()
    for each in relations:
        cached[each.database] += max(each.cached, 1)
    cases = " ".join(
        f"WHEN {_text(database)} THEN {MOST_OF_THE_BUFFERS * size / cached.total():.4f}"
        for database, size in cached.items()
    )
    return f"CASE current_database() {cases} ELSE 0 END"


def _text(name: str) -> str:
    return escaped_name(name, "'")
