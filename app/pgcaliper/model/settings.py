"""The PostgreSQL settings that the advice reads or changes, with their defaults and bounds by version."""

import math
import re
from typing import Literal

from msgspec import Struct

from pgcaliper.model.units import DAY, KB, MB, TB, parse_size, seconds_in, show_duration, show_size

BLOCK = 8 * KB
DEFAULT_WAL_SEGMENT = 16 * MB
INT_MAX = 2**31 - 1
NEWEST_TESTED = 18
"""The major version. The settings of the next one are known from its documentation only."""
_SWITCHES = {"true": "on", "yes": "on", "false": "off", "no": "off"}


class Setting(Struct, frozen=True):
    name: str
    kind: Literal["size", "integer", "real", "duration", "choice"]
    defaults: dict[float, str]
    """What initdb gives, by the first version to give it. The setting is as old as the earliest entry."""
    minimum: float = 0
    maximum: float = INT_MAX
    unit: int = 1
    """For a size, the bytes in which the server counts it."""
    restart: bool = False
    automatic: str = ""
    """The bare number that leaves a size to the server, or turns a timeout off."""
    choices: tuple[str, ...] = ()

    def default(self, version: float) -> str | None:
        """None in a version that lacks the setting."""
        reached = [since for since in self.defaults if since <= version]
        return self.defaults[max(reached)] if reached else None

    def amount(self, shown: str) -> float:
        """Bytes, seconds or the plain number. Raises ValueError, with the reason in words."""
        if self.kind == "size":
            return 0 if shown == self.automatic else parse_size(shown)
        if self.kind == "duration":
            if shown and shown == self.automatic:
                return 0
            match = re.fullmatch(r"(\d{1,9}) ?(ms|s|min|h|d)", shown.lower(), re.ASCII)
            if not match:
                raise ValueError(f"{shown!r} is not a time with a unit, such as 30s or 5min")
            return int(match[1]) * seconds_in(match[2])
        if self.kind == "integer" and not re.fullmatch(r"\d{1,12}|\d{1,3}(,\d{3}){1,3}", shown, re.ASCII):
            raise ValueError(f"{shown!r} is not a whole number")
        if self.kind == "real" and not re.fullmatch(r"\d{1,12}(\.\d{0,12})?|\.\d{1,12}|\de[+-]\d\d", shown, re.ASCII):
            raise ValueError(f"{shown!r} is not a number such as 1.5")
        return float(shown.replace(",", ""))

    def show(self, amount: float) -> str:
        """As `SHOW` prints it."""
        if self.kind == "size":
            return show_size(math.ceil(amount / self.unit) * self.unit)
        if self.kind == "duration":
            return show_duration(amount)
        return str(round(amount)) if self.kind == "integer" else f"{amount:g}"

    def normalise(self, typed: str) -> str:
        """What a person typed, as `SHOW` would print it. Raises ValueError, with the reason in words."""
        typed = " ".join(typed.split())
        if self.kind == "choice":
            choice = _SWITCHES.get(typed.lower(), typed.lower())
            if choice not in self.choices:
                raise ValueError(f"{typed!r} is not one of {', '.join(self.choices)}")
            return choice
        if typed and typed == self.automatic:
            return typed
        amount = self.amount(typed)
        if not self.minimum <= amount <= self.maximum:
            raise ValueError(f"{typed} is outside its range, {self.show(self.minimum)} to {self.show(self.maximum)}")
        return self.show(amount)


_KB_MAX = INT_MAX * KB

# fmt: off
_ALL = (
    Setting("shared_buffers", "size", {0: "32MB", 9.3: "128MB"}, 128 * KB, 8 * TB - BLOCK, BLOCK, restart=True),
    Setting("huge_pages", "choice", {9.4: "try"}, restart=True, choices=("on", "off", "try")),
    Setting("max_connections", "integer", {0: "100"}, 1, 262143, restart=True),
    Setting("work_mem", "size", {0: "1MB", 9.4: "4MB"}, 64 * KB, _KB_MAX, KB),
    Setting("maintenance_work_mem", "size", {0: "16MB", 9.4: "64MB"}, MB, _KB_MAX, KB),
    Setting("effective_cache_size", "size", {0: "128MB", 9.4: "4GB"}, BLOCK, INT_MAX * BLOCK, BLOCK),
    Setting("max_wal_size", "size", {9.5: "1GB"}, 32 * MB, INT_MAX * MB, MB),
    Setting("checkpoint_completion_target", "real", {0: "0.5", 14: "0.9"}, 0, 1),
    Setting("bgwriter_lru_maxpages", "integer", {0: "100"}, 0, INT_MAX // 2),
    Setting("random_page_cost", "real", {0: "4"}),
    Setting("effective_io_concurrency", "integer", {0: "1", 18: "16"}, 0, 1000),
    Setting("shared_memory_type", "choice", {12: "mmap"}, restart=True, choices=("mmap", "sysv", "windows")),
    Setting("min_wal_size", "size", {9.5: "80MB"}, 2 * MB, INT_MAX * MB, MB),
    Setting("max_parallel_maintenance_workers", "integer", {11: "2"}, 0, 1024),
    Setting("huge_page_size", "size", {14: "0"}, 0, _KB_MAX, KB, restart=True),
    Setting("wal_buffers", "size", {0: "-1"}, 32 * KB, 2048 * MB, BLOCK, restart=True, automatic="-1"),
    Setting("min_dynamic_shared_memory", "size", {14: "0"}, 0, INT_MAX * MB, MB, restart=True),
    Setting("max_locks_per_transaction", "integer", {0: "64", 19: "128"}, 10, restart=True),
    Setting("max_pred_locks_per_transaction", "integer", {0: "64"}, 10, restart=True),
    Setting("superuser_reserved_connections", "integer", {0: "3"}, 0, 262143, restart=True),
    Setting("reserved_connections", "integer", {16: "0"}, 0, 262143, restart=True),
    Setting("autovacuum_max_workers", "integer", {0: "3"}, 1, 262143, restart=True),
    Setting("autovacuum_work_mem", "size", {9.4: "-1"}, 64 * KB, _KB_MAX, KB, automatic="-1"),
    Setting("hash_mem_multiplier", "real", {13: "1", 15: "2"}, 1, 1000),
    Setting("max_parallel_workers", "integer", {10: "8"}, 0, 1024),
    Setting("max_parallel_workers_per_gather", "integer", {9.6: "0", 10: "2"}, 0, 1024),
    Setting("idle_in_transaction_session_timeout", "duration", {9.6: "0"}, 0, INT_MAX // 1000, automatic="0"),
    Setting("checkpoint_timeout", "duration", {0: "5min"}, 30, DAY),
    Setting("wal_compression", "choice", {9.5: "off"}, choices=("off", "on", "pglz", "lz4", "zstd")),
)
# fmt: on

SETTINGS = {setting.name: setting for setting in _ALL}
