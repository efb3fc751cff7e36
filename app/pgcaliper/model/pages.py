"""Buffer cache snapshots, kept so that any time range of an observation can be forecast later."""

from msgspec import Struct, field


class PageSample(Struct, frozen=True, kw_only=True):
    time: float
    """Seconds since the epoch."""
    run: int
    """Rises with each restart or reset. Only samples of one run can be compared."""
    started_at: float = 0
    """When the run began, by the server's clock. It identifies the run in another visit. 0 if it was not stored."""
    buffers: int
    free_share: float
    one_in: int
    """The sampling rate: one page in so many is included."""
    allocated: int
    """The server's running count of buffers given to a new page."""
    pages: bytes
    """Packed by `interpret/forecast/packing.py`."""
    again: bytes = b""
    again_after: float = 0
    """The pages once more, so many seconds later."""
    activity: dict[str, tuple[int, float]] = {}
    """Since the sample before, by `DATABASE/FILE`: blocks read, and whole scans. File 0 has the cluster's reads."""


class KnownRelation(Struct, frozen=True):
    name: str
    kind: str
    blocks: int
    accessed: bool = False
    """While it was observed."""


class PageHistory(Struct, frozen=True):
    """Bounded, however long the observation."""

    samples: tuple[PageSample, ...] = ()
    relations: dict[str, KnownRelation] = {}
    """By `DATABASE/FILE`, both as numbers."""
    databases: dict[str, str] = {}
    """Names by number."""
    read_coverage: dict[str, tuple[int, int]] = {}
    """By database number: the blocks read from its relations of known size, and by the whole cluster meanwhile."""
    checked: bool = field(default=False, name="looked")
    """Whether snapshots were attempted. False in observations from releases that took none."""
    obstacle: str = ""
    """Why no snapshot could be taken."""
    enabling_statement: str = ""
