"""Importing what the collector script recorded: a capture, followed by raw samples.

The file is text, usually as many gzip members. A line of `@@ NAME` opens each part. Its end may be cut off anywhere.
"""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from pgcaliper.collect.capture import collected
from pgcaliper.collect.gzip_members import beginning, unpacked
from pgcaliper.collect.node import NodeIdentity
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.errors import Failure
from pgcaliper.model.observation import Observation, RawSample
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB

HEADING = "pgcaliper recording, format 1"
LARGEST_UNPACKED = 4 * GB
LARGEST_PART = 64 * MB
MOST_SAMPLES_READ = 300_000
_SAMPLE = "\n@@ sample\n"
_ANY_FORMAT = "pgcaliper recording, format "
_OWN_LOGINS = re.compile(r"^@@ own_logins\n(\d{1,3})$", re.MULTILINE | re.ASCII)
_LATEST_TIME = 2**33
_ENDINGS = {
    "complete": "",
    "stopped": "The recording was stopped early.",
    "cap": "The recording stopped early, at the cap on its size.",
    "disk": "The recording stopped early, because its disk was running low.",
    "refused": "The recording stopped early, because the server refused its login.",
    "too large": "The recording is too large to import whole. Its later samples were left out.",
    "joined": "The file holds more than one recording. Only the first was read.",
    "another server": "",
}
_CUT_OFF = "The recording has no end: it was killed, or copied while it ran. All that it holds was read."
_DAMAGED = "The recording is damaged, and the samples that could not be read were left out."
_POOLER_REFUSED = "The pooler's console refused its login during the recording, and was not read after that."


@dataclass(frozen=True)
class Recording:
    snapshot: Snapshot
    observation: Observation


def is_recording(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return beginning(file).startswith(_ANY_FORMAT.encode())
    except OSError:
        return False


def read_recording(path: Path, task: Task) -> Recording:
    try:
        with path.open("rb") as file:
            return _read(file, path, task)
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions.") from error


def _read(file: BinaryIO, path: Path, task: Task) -> Recording:
    blocks, size = _blocks(file), max(path.stat().st_size, 1)
    heading, _, rest = next(blocks).partition("\n")
    if not heading.startswith(_ANY_FORMAT):
        raise Failure(
            f"{path.name} is damaged, or too large, where it describes the server.", "Ask for it to be sent again."
        )
    if heading != HEADING:
        raise Failure(f"{path.name} was recorded by a newer pgcaliper.", "Import it with that version.")
    rest, joined, _ = rest.partition(f"\n{_ANY_FORMAT}")
    opening = _parts(rest)
    files = {name.removeprefix("file "): text for name, text in opening.items() if name.startswith("file ")}
    snapshot = collected(files, datetime.fromtimestamp(path.stat().st_mtime, UTC))
    samples = _Samples(snapshot, _number(opening.get("every")) or 1)
    ending = "joined" if joined else opening.get("end")
    if "damaged" in opening:
        samples.fold.note(_DAMAGED)
    for count, text in enumerate(() if joined else blocks):
        if count % 100 == 0:
            task.check()
            task.progress(f"Reading {path.name}", file.tell() / size)
        if count >= MOST_SAMPLES_READ:
            ending = "too large"
            break
        block, joined, _ = text.partition(f"\n{_ANY_FORMAT}")
        parts = _parts(block)
        ending = "joined" if joined else parts.pop("end", None)
        if not samples.add(parts, block):
            ending = "another server"
            break
        if joined:
            break
    if note := _ENDINGS.get((ending or "").strip(), _CUT_OFF):
        samples.fold.note(note)
    return Recording(snapshot, samples.fold.observation())


class _Samples:
    def __init__(self, snapshot: Snapshot, interval: float) -> None:
        # It brings numpy, which a capture or a ticket does not need.
        from pgcaliper.interpret.observation.fold import Fold

        self.fold = Fold(interpret(snapshot), interval, snapshot.taken_at.timestamp(), recorded=True)
        self._on_host = snapshot.postmaster_pid is not None
        self._node: NodeIdentity | None = None
        self._node_text = ""
        self._transactions = 0
        self._times: set[float] = set()

    def add(self, parts: dict[str, str], block: str) -> bool:
        """False once the samples are another server's."""
        time, lost = _number(parts.pop("clock", None)), parts.pop("gap", None)
        # A sample that the server refused has no readings at all. One that lacks only its time has been damaged.
        garbled = time in self._times or (time is None and "counters" in parts)
        if garbled or "damaged" in parts:
            self.fold.note(_DAMAGED)
        if "pooler_refused" in parts:
            self.fold.note(_POOLER_REFUSED)
        if time is None or garbled:
            return True
        self._times.add(time)
        if logins := _OWN_LOGINS.findall(block):
            parts["own_logins"] = str(sum(map(int, logins)))
        if difference := self._another_server(parts):
            self.fold.gap(time, f"The rest was left out, as a different server answered: {difference}.")
            return False
        files = _files(parts.pop("host", "")) if self._on_host else {}
        if not self._on_host:
            parts.pop("process_totals", None)
            parts.pop("process_usage", None)
        self.fold.add(RawSample(time, parts, files, self._transactions))
        self._transactions = block.count("@@ clock\n")
        if "damaged" in parts:
            self.fold.gap(time, "The recording is damaged here.")
        if lost is not None:
            self.fold.gap(time, "The connection to the server was lost.")
        return True

    def _another_server(self, parts: dict[str, str]) -> str:
        if parts.get("node") == self._node_text or not (node := NodeIdentity.of(parts)):
            return ""
        earlier, self._node, self._node_text = self._node, node, parts["node"]
        return node.difference_from(earlier) if earlier else ""


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) and 0 < number < _LATEST_TIME else None


def _parts(block: str) -> dict[str, str]:
    """Of two with one name, the first counts."""
    pairs = (part.partition("\n") for part in reversed(f"\n{block}".split("\n@@ ")[1:]))
    return {name: text for name, _, text in pairs}


def _files(lines: str) -> dict[str, str]:
    """From grep's `path:line`."""
    files: dict[str, str] = {}
    for line in lines.split("\n"):
        # A cgroup's path may hold a colon, and none of its lines does.
        path, _, text = line.partition(":") if line.startswith("/proc/") else line.rpartition(":")
        files[path] = f"{files.get(path, '')}{text}\n"
    return files


def _blocks(file: BinaryIO) -> Iterator[str]:
    """What comes before the first sample, and then each sample. Damage and a limit that is passed become parts."""
    decoder, rest, total = codecs.getincrementaldecoder("utf-8")("replace"), "", 0
    for data in unpacked(file):
        if data is None:
            rest += "\n@@ damaged\n"
            continue
        *whole, rest = (rest + decoder.decode(data).replace("\r", "")).split(_SAMPLE)
        yield from whole
        total += len(data)
        if total > LARGEST_UNPACKED or len(rest) > LARGEST_PART:
            yield "@@ end\ntoo large"
            return
    yield rest
