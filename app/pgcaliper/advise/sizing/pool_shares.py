"""Divides the server's connections among pools."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
MOST_POOLS = 10_000
"""That are sized one by one. A count above this can only be a mistyped entry."""


def allocate_connections(
    available: int, needs: Mapping[Key, int], most: int, floors: Mapping[Key, int] | None = None
) -> tuple[int, dict[Key, int]]:
    """Returns a default pool size of at most `most`, and the sizes of the pools that need more than that.

    The total fits `available`, unless the floors alone exceed it. A pool's floor is 1 unless it is given.
    """
    if most * len(needs) <= available:
        return most, {}
    for usual in range(max(available // len(needs), 1), 0, -1):
        larger = {key: need for key, need in needs.items() if need > usual}
        if sum(larger.values()) + usual * (len(needs) - len(larger)) <= available:
            return usual, larger
    # Not every need can be met, so each pool gets its floor and a share of the rest.
    least = {key: floors[key] if floors else 1 for key in needs}
    lacking = {key: max(need - least[key], 0) for key, need in needs.items()}
    spare, wanted = max(available - sum(least.values()), 0), sum(lacking.values()) or 1
    sizes = {key: least[key] + lacking[key] * spare // wanted for key in needs}
    return 1, {key: size for key, size in sizes.items() if size > 1}
