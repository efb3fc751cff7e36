"""What each stored field that holds text is, which decides what a redacted copy keeps of it.

Numbers, times, flags, enumerations and literals need no entry. A field of text that has none is dropped.
"""

import functools
from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct, inspect

from pgcaliper.model import charts
from pgcaliper.model.activity import Blocker, Client, Usage
from pgcaliper.model.assessment import Assessment, JournalEntry
from pgcaliper.model.capacity import ResourceLimit, ScenarioOutcome
from pgcaliper.model.charts import Bar, Interval, IntervalChart, Line, LineChart, Span, StackedBars
from pgcaliper.model.diagnosis import Consumer, Diagnosis, WaitEvent
from pgcaliper.model.difference import ChangedFact, Delivered, Difference, OwnFigure, Verdict
from pgcaliper.model.effects import Effect
from pgcaliper.model.experiments import Comparison, Experiment, LabConfiguration
from pgcaliper.model.facts import Fact, Facts, Override, SettingDetail
from pgcaliper.model.findings import Decision, Finding
from pgcaliper.model.fleet import Failover
from pgcaliper.model.forecast import Forecast, Relation
from pgcaliper.model.hazards import HazardSources
from pgcaliper.model.logs import Log
from pgcaliper.model.observation import Marker, Observation
from pgcaliper.model.outlook import Outlook
from pgcaliper.model.plan import Advice, Change, Plan, Pooler, Stage
from pgcaliper.model.pooler import ConnectionGroup, ExistingPooler, PoolerEdit, PoolName
from pgcaliper.model.probes import ProbeResult, SkippedProbe
from pgcaliper.model.scenario import Scenario
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.writers import SpillingRole, SpillSize, Writer, Written


class Text(Enum):
    CODE = auto()
    """Chosen by the program from a fixed set, and never by a server or a user. Kept."""
    WORDING = auto()
    """The program's sentences. Only known words are kept."""
    QUOTING = auto()
    """The same, where it may quote a server's error, a path or a command."""
    OWN = auto()
    """Typed by the consultant."""
    PATH = auto()
    FACTS = auto()
    """A mapping by the keys of facts."""
    SETTINGS = auto()
    """A mapping by the names of settings."""
    VALUE = auto()
    """The value of the fact or setting whose key it is stored under."""
    JOURNAL = auto()
    CLIENT = auto()
    DROPPED = auto()


@dataclass(frozen=True)
class Name:
    """Becomes `KIND-1`, here and wherever else it is mentioned."""

    kind: str


FieldPolicy = Text | Name | tuple[Text | Name, Text | Name]
"""It covers every string in the field, a mapping's keys too. A pair is for a mapping's keys and its values."""

CODE, WORDING, QUOTING, OWN, PATH, FACTS, SETTINGS, VALUE, JOURNAL, CLIENT, DROPPED = Text


def _all(rule: FieldPolicy, names: str) -> dict[str, FieldPolicy]:
    return dict.fromkeys(names.split(), rule)


RULES: dict[type[Struct], dict[str, FieldPolicy]] = {
    Advice: {"rules_version": CODE},
    LabConfiguration: {"name": WORDING, "settings": SETTINGS},
    Assessment: {
        "tool_version": CODE,
        "client": CLIENT,
        "name": Name("server"),
        "target": DROPPED,
        "snapshot": DROPPED,
        "history": DROPPED,
        "earlier_pages": DROPPED,
        "entered": FACTS,
        "before_what_if": FACTS,
        "observed": FACTS,
        "pins": SETTINGS,
        "decisions": CODE,
        "notes": OWN,
        "summary": OWN,
    },
    Bar: {"label": WORDING},
    Change: _all(CODE, "name finding")
    | _all(WORDING, "current proposed reason arithmetic")
    | {"role": Name("role"), "database": Name("database")},
    ChangedFact: _all(WORDING, "key label") | _all(VALUE, "before after"),
    Client: {"role": Name("role"), "application": Name("application")},
    Consumer: {"query_id": Name("query")},
    Blocker: _all(CODE, "state") | {"event": WORDING},
    ResourceLimit: _all(WORDING, "basis hint"),
    Diagnosis: {"remedies": CODE},
    Usage: {"query_id": Name("query"), "event": WORDING},
    SpillingRole: {"role": Name("role")},
    SpillSize: {"role": Name("role")},
    Writer: {"query_id": Name("query")},
    Written: {"query_id": Name("query")},
    WaitEvent: {"name": WORDING},
    Comparison: _all(WORDING, "name baseline title"),
    Decision: {"reason": OWN, "values": SETTINGS},
    Difference: _all(WORDING, "label warnings context load_notes"),
    Delivered: {"key": CODE, "label": WORDING},
    Verdict: {"figure": CODE, "reasons": WORDING},
    OwnFigure: {"label": OWN, "unit": WORDING},
    ExistingPooler: {
        "settings": CODE,
        "file": PATH,
        "host": Name("host"),
        "elsewhere": Name("database"),
        **_all(Name("role"), "console_role admin_role"),
    },
    Effect: {"text": WORDING},
    Experiment: _all(WORDING, "server_version hardware summary conditions method limits")
    | _all(QUOTING, "workload cautions stopped"),
    Fact: {"value": VALUE, "source": QUOTING, "evidence": DROPPED},
    Facts: {"by_key": FACTS, "setting_details": SETTINGS, "without_default": WORDING},
    Failover: {"reasons": WORDING, "with_plan": WORDING},
    Finding: _all(CODE, "code sources asks_for")
    | {"hint": WORDING}
    | _all(WORDING, "title topic seen meaning action arithmetic checklist confidence_reason effect chart_caption"),
    Forecast: _all(QUOTING, "reason enabling_statement"),
    ConnectionGroup: {name: Name(name) for name in ("role", "database", "application", "address")},
    HazardSources: {
        "slot": Name("slot"),
        "limited_role": Name("role"),
        **_all(Name("database"), "xid_database multixact_database limited_database"),
    },
    Identity: {
        **_all(Name("host"), "host other_hosts"),
        **_all(Name("database"), "database other_databases"),
        **_all(Name("role"), "role other_roles"),
        "cluster": Name("cluster"),
        "system": CODE,
    },
    Interval: {"label": WORDING},
    IntervalChart: _all(WORDING, "title unit"),
    JournalEntry: {"text": JOURNAL},
    Line: {"label": WORDING},
    LineChart: _all(WORDING, "title x_label y_label"),
    Log: {"version": CODE},
    Marker: {"text": QUOTING},
    Observation: {"series": WORDING, "notes": QUOTING, "pages": DROPPED, "source": CODE},
    Outlook: {"other_memory": WORDING},
    Override: {"role": Name("role"), "database": Name("database"), "name": CODE, "value": WORDING},
    Plan: {"warnings": WORDING},
    PoolName: {"database": Name("database"), "role": Name("role")},
    Pooler: _all(WORDING, "reason arithmetic"),
    PoolerEdit: _all(WORDING, "name current proposed reason") | {"database": Name("database"), "role": Name("role")},
    ProbeResult: _all(CODE, "name where unit latency_ms figures") | _all(QUOTING, "title summary pgbench_version"),
    charts.RangeBars: _all(WORDING, "title unit parts"),
    charts.RangeRow: _all(WORDING, "label notes"),
    Scenario: {"name": OWN, "other_facts": FACTS},
    ScenarioOutcome: {"reason": WORDING},
    Relation: {"name": Name("relation"), "database": Name("database"), "kind": WORDING},
    charts.ReferenceLine: {"label": WORDING},
    SettingDetail: _all(WORDING, "context source unit") | {"source_file": PATH, "altered_to": VALUE},
    SkippedProbe: {"name": CODE, "title": WORDING, "reason": QUOTING},
    Span: {"label": WORDING},
    StackedBars: _all(WORDING, "title unit parts"),
    Stage: {"name": CODE, "title": WORDING, "reason": WORDING},
}


@functools.cache
def rules_for(kind: type[Struct]) -> dict[str, FieldPolicy | None]:
    """For each field that a copy has to look into. None marks one that holds text and has no rule."""
    record = inspect.type_info(kind)
    assert isinstance(record, inspect.StructType)
    listed = RULES.get(kind, {})
    rules: dict[str, FieldPolicy | None] = {}
    for field in record.fields:
        parts = parts_of(field.type)
        if field.name in listed or not all(isinstance(part, (*_WITHOUT_TEXT, inspect.StructType)) for part in parts):
            rules[field.name] = listed.get(field.name)
        elif any(isinstance(part, inspect.StructType) for part in parts):
            rules[field.name] = CODE  # The records inside have rules of their own.
    return rules


_WITHOUT_TEXT = (
    inspect.BoolType,
    inspect.IntType,
    inspect.FloatType,
    inspect.NoneType,
    inspect.DateTimeType,
    inspect.DateType,
    inspect.TimeDeltaType,
    inspect.EnumType,
    inspect.LiteralType,
)


def parts_of(kind: inspect.Type) -> list[inspect.Type]:
    """The types inside any unions and containers."""
    match kind:
        case inspect.UnionType(types=inner) | inspect.TupleType(item_types=inner):
            return [part for each in inner for part in parts_of(each)]
        case inspect.CollectionType():
            return parts_of(kind.item_type)
        case inspect.DictType():
            return parts_of(kind.key_type) + parts_of(kind.value_type)
    return [kind]
