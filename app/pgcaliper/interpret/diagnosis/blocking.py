"""Follows blocking chains to their roots."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.interpret.rows import Rows, decoded
from pgcaliper.model.activity import Blocker, Client

MOST_BLOCKERS = 5
PREPARED_TRANSACTION = 0
"""What pg_blocking_pids gives for one, as it has no process."""


class _Session(Struct, frozen=True):
    pid: int
    role: str | None = None
    application: str | None = None
    state: str | None = None
    event: str | None = None
    transaction_age: float | None = None
    statement_age: float | None = None
    blocked_by: tuple[int, ...] | None = None

    @property
    def client(self) -> Client:
        return Client(self.role or "", self.application or "")


class _Chains(Struct, frozen=True):
    waiting: int
    """All of them. Only the oldest are listed."""
    sessions: tuple[_Session, ...]


def blockers(rows: Rows) -> tuple[Blocker, ...]:
    if not (chains := decoded(rows, "blocking", _Chains)):
        return ()
    sessions = {session.pid: session for session in chains.sessions}
    waiters: dict[int, set[int]] = defaultdict(set)
    for session in chains.sessions:
        for pid in session.blocked_by or ():
            waiters[pid].add(session.pid)
    listed = sum(session.blocked_by is not None for session in chains.sessions)
    unlisted_factor = max(chains.waiting / max(listed, 1), 1)
    found = []
    for pid in list(waiters):
        root = sessions.get(pid, _Session(pid, state="prepared transaction") if pid == PREPARED_TRANSACTION else None)
        # A session that has gone since holds nothing, and one that waits is not a root.
        if root and not root.blocked_by:
            behind = [sessions[each] for each in _behind(pid, waiters)]
            blocker = _blocker(root, behind, waiters)
            found.append(replace(blocker, blocked=round(blocker.blocked * unlisted_factor)))
    return worst(found)


def _behind(root: int, waiters: Mapping[int, set[int]]) -> set[int]:
    reached: set[int] = set()
    frontier = {root}
    while frontier := {pid for each in frontier for pid in waiters.get(each, ())} - reached:
        reached |= frontier
    return reached


def _blocker(root: _Session, behind: list[_Session], waiters: Mapping[int, set[int]]) -> Blocker:
    # A request for an exclusive table lock makes even readers queue behind it.
    requests = (
        each
        for each in behind
        if each.event == "Lock:relation"
        and root.pid in (each.blocked_by or ())
        and waiters.get(each.pid, set()) - waiters[root.pid]
    )
    request = max(requests, key=lambda each: each.statement_age or 0, default=None)
    return Blocker(
        client=root.client,
        # Of the server's own processes, only autovacuum takes such locks.
        state=(root.state or "unknown") if root.role or root.pid == PREPARED_TRANSACTION else "autovacuum",
        pid=root.pid,
        blocked=len(behind),
        seconds=round(max(root.transaction_age or 0, 0), 3),
        longest_wait=round(max(0, *(each.statement_age or 0 for each in behind)), 3),
        event=Counter(each.event or "" for each in behind).most_common(1)[0][0],
        queued_behind=request.client if request else None,
    )


def worst(found: Iterable[Blocker]) -> tuple[Blocker, ...]:
    """One for each client and state, since the holder of a hot row is another session each time."""
    by_client: dict[tuple[Client, str], Blocker] = {}
    holders: dict[tuple[Client, str], Counter[int]] = defaultdict(Counter)
    for blocker in sorted(found, key=_time_lost, reverse=True):
        key = blocker.client, blocker.state
        by_client.setdefault(key, blocker)
        holders[key] |= Counter({blocker.pid: blocker.holders})
    return tuple(replace(each, holders=holders[key].total()) for key, each in by_client.items())[:MOST_BLOCKERS]


def _time_lost(blocker: Blocker) -> tuple[float, float]:
    """Roughly the session time lost to it. A reader that merely came and went did not cause its waiters' delay."""
    held = min(blocker.longest_wait, blocker.seconds or blocker.longest_wait)
    return blocker.blocked * max(held, 0.1), blocker.seconds
