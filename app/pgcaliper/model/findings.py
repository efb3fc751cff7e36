"""What a check concludes, and the consultant's word on it."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from pgcaliper.model.charts import Chart


class CheckCode(StrEnum):
    """The values are stored in assessments and printed in the JSON, so they never change."""

    BOTTLENECK = "bottleneck"
    CACHE_ESTIMATE = "cache-estimate"
    CHECKPOINTS = "checkpoints"
    CPU = "cpu"
    DEV_SHM = "dev-shm"
    END_OF_LIFE = "end-of-life"
    HUGE_PAGES = "huge-pages"
    MEMORY_BUDGET = "memory-budget"
    MITIGATION_COST = "mitigation-cost"
    MITIGATION_EXPOSURE = "mitigation-exposure"
    OTHER_LOAD = "other-load"
    OVERCOMMIT = "overcommit"
    PAGE_TABLES = "page-tables"
    PENDING_RESTART = "pending-restart"
    POOLING = "pooling"
    PTI_WITHOUT_PCID = "pti-without-pcid"
    REPLAY_LAG = "replay-lag"
    SAFEGUARDS = "safeguards"
    SHARED_BUFFERS = "shared-buffers"
    STORAGE_CLASS = "storage-class"
    SWAPPING = "swapping"
    TRANSPARENT_HUGE_PAGES = "transparent-huge-pages"
    WORKING_MEMORY = "working-memory"
    ZONE_RECLAIM = "zone-reclaim"


class Severity(StrEnum):
    """Declared in order of priority."""

    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"
    UNKNOWN = "unknown"
    OK = "ok"
    NOT_APPLICABLE = "not-applicable"

    @property
    def needs_action(self) -> bool:
        return self in (Severity.CRITICAL, Severity.WARNING)

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    @property
    def word(self) -> str:
        return {Severity.OK: "Passed", Severity.NOT_APPLICABLE: "Not applicable"}.get(self, self.value.title())


Confidence = Literal["high", "medium", "low"]
LabVerdict = Literal["confirmed", "contradicted", "inconclusive", "outdated"]
"""`outdated` is for an experiment that tried other values or other data than the advice now concerns."""


class Finding(Struct, frozen=True, kw_only=True):
    """Plain text throughout, with this server's numbers. A name in it is in curly quotes, for redaction."""

    code: str
    """A CheckCode, or `own-...` for a finding of the consultant's."""
    severity: Severity
    title: str
    topic: str = ""
    """The check's own name, the same whatever it finds."""
    seen: str = ""
    meaning: str = ""
    action: str = ""
    """For the server's owner. In an unknown finding it says how to find out, and is for the operator like `hint`."""
    hint: str = ""
    """What the operator can do in pgcaliper for a firmer answer. A client's report leaves it out."""
    arithmetic: tuple[str, ...] = ()
    checklist: tuple[str, ...] = ()
    """What somebody must confirm before acting."""
    confidence: Confidence = "high"
    confidence_reason: str = ""
    effect: str = ""
    sources: tuple[str, ...] = ()
    asks_for: tuple[str, ...] = ()
    """Keys of the facts that would settle it, if the user entered them."""
    lab_verdict: LabVerdict | None = None
    chart: Chart | None = None
    """Drawn with the finding in the window and the PDF. Markdown has no charts, so the text must carry the point."""
    chart_caption: str = ""

    @property
    def for_client(self) -> str:
        """The action, if it is one that the server's owner can take."""
        return "" if self.severity is Severity.UNKNOWN and self.code in tuple(CheckCode) else self.action

    @property
    def for_operator(self) -> str:
        return self.hint if self.for_client else f"{self.action} {self.hint}".strip()


class Decision(Struct, frozen=True):
    kind: Literal["accept", "override", "dismiss"]
    reason: str = ""
    values: dict[str, str] = {}
    """For an override, the consultant's value for each setting."""
