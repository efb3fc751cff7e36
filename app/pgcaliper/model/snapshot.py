"""What was read from a server and its host, before anything is made of it."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct

from pgcaliper.model.vocabulary.term import Value

HostAccess = Literal["local", "ssh", "sql", "capture", "none"]


class Volume(Struct, frozen=True):
    """Where a folder really is."""

    location: str
    """A path on the same file system that has no symbolic link in it."""
    free: int | None = None


class Connection(Struct, frozen=True):
    """How a live server was reached."""

    host: str
    port: int | None
    announced_pid: int
    ssh_destination: str = ""


class Question(Struct, frozen=True):
    """Text that can be read in more than one way. Its facts are unknown until one reading is entered."""

    cause: str
    readings: dict[str, dict[str, Value]]
    """The facts that each reading would give, by what to call it."""

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for facts in self.readings.values() for key in facts))


class Snapshot(Struct, frozen=True):
    """Raw text, so that every route shares one set of parsers and newer rules can re-read an old assessment."""

    taken_at: datetime
    host_access: HostAccess
    host_note: str = ""
    """Why the host was read this way, or why it was not and what would help."""
    files: dict[str, str] = {}
    """The host's files by absolute path."""
    rows: dict[str, str] = {}
    """JSON text by the name of the query."""
    unreadable: dict[str, str] = {}
    """The reason for each path or query that failed."""
    postmaster_pid: int | None = None
    """As `files` know it, once the host is shown to run it."""
    volumes: dict[str, Volume] = {}
    """For `data`, `wal` and each `tablespace N`."""
    connection: Connection | None = None
    texts: tuple[str, ...] = ()
    """What was recognised in text that the client sent, such as `lscpu`."""
    cautions: tuple[str, ...] = ()
    """What that text left out or left in doubt."""
    stand_ins: dict[str, str] = {}
    """For a file or view that was made up from something else, what that was: `free` for /proc/meminfo."""
    unresolved: dict[str, str] = {}
    """By the key of each fact that the text names without giving it, why it is unknown."""
    questions: tuple[Question, ...] = ()


class Identity(Struct, frozen=True):
    """Every name that could tell whose server this is. They stay apart from prose so that they can be redacted."""

    host: str = ""
    """As the user addressed it."""
    port: int | None = None
    database: str = ""
    role: str = ""
    cluster: str = ""
    other_hosts: tuple[str, ...] = ()
    """Further names and addresses: the machine's own, the SSH destination, standbys."""
    other_databases: tuple[str, ...] = ()
    other_roles: tuple[str, ...] = ()
    system: str = ""
    """A digest of the system identifier, which a primary shares with its standbys."""

    @property
    def address(self) -> str:
        """The host, with the port where that is not the usual one."""
        return f"{self.host}:{self.port}" if self.host and self.port not in (None, 5432) else self.host


def without_pids(text: str) -> str:
    """How a path under /proc/PID is named in the journal and in `Snapshot.unreadable`."""
    return re.sub(r"/proc/\d+/", "/proc/PID/", text)
