import contextlib
import gzip
import io
import os
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgcaliper.collect import tree
from pgcaliper.collect.capture import read_capture
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.errors import Cancelled, Failure
from pgcaliper.model.facts import Origin
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB
from tests.support.hosts import meminfo, x86
from tests.support.needs import examples

FILES = {
    "proc/cpuinfo": x86(count=4),
    "proc/meminfo": meminfo(),
    "proc/cmdline": "root=/dev/sda1 iscsi_password=hunter2 nopti hugepages=10\n",
    "sys/devices/pci0/block/sda/queue/rotational": "0\n",
    "sys/devices/virtual/dmi/id/sys_vendor": "VMware, Inc.\n",
    "var/log/messages": "not needed\n",
}
LINKS = {"sys/block/sda": "../devices/pci0/block/sda", "sys/class/dmi/id": "/sys/devices/virtual/dmi/id"}


def mirror(root, files=FILES, links=LINKS):
    for name, content in (files | links).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(content) if name in links else (root / name).write_text(content)
    return root


def packed(folder, compression=""):
    archive = folder.with_name(f"{folder.name}.archive")
    with tarfile.open(archive, f"w:{compression}") as tar:
        tar.add(folder, "./" + folder.name)
    return archive


def tar_of(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in members:
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    return buffer.getvalue()


def read_bytes(folder, data):
    (folder / "capture").write_bytes(data)
    return read_capture(folder / "capture", Task())


@pytest.mark.parametrize("form", ["folder", "", "gz", "bz2", "xz"])
def test_a_mirror_is_read_at_any_depth_and_through_its_links(tmp_path, form):
    mirror(tmp_path / "case" / "deep" / "sosreport-db1")
    snapshot = read_capture(tmp_path / "case" if form == "folder" else packed(tmp_path / "case", form), Task())
    facts = interpret(snapshot)
    assert [facts[f"host.{key}"].value for key in ("access", "cpu.count", "hypervisor")] == ["capture", 4, "VMware"]
    assert snapshot.files["/sys/block/sda/queue/rotational"] == "0\n"
    assert "/sys/class/dmi/id/sys_vendor" in snapshot.files
    assert snapshot.files["/proc/cmdline"] == "nopti hugepages=10"
    assert facts["server.version"].origin is facts["host.memory.limit"].origin is Origin.UNKNOWN


def cluster_files(postmaster):
    family = {postmaster: 1, postmaster + 1: postmaster, postmaster + 2: postmaster}
    return {
        f"proc/{pid}/status": f"Name:\tpostgres\nPPid:\t{parent}\nVmPTE:\t1024 kB\n" for pid, parent in family.items()
    }


WITH_PROCESSES = FILES | {
    **cluster_files(500),
    "proc/9/status": "Name:\tjava\nPPid:\t1\nVmPTE:\t9999 kB\n",
    "proc/500/cgroup": "0::/db\n",
    "proc/mounts": "cgroup2 /sys/fs/cgroup cgroup2 rw 0 0\n",
    "sys/fs/cgroup/cgroup.controllers": "memory\n",
    "sys/fs/cgroup/db/cgroup.controllers": "memory\n",
    "sys/fs/cgroup/db/memory.max": f"{GB}\n",
}


@pytest.mark.parametrize("as_archive", [False, True])
def test_the_one_cluster_in_a_mirror_gives_its_page_tables_and_limits(tmp_path, as_archive):
    root = mirror(tmp_path / "dump", WITH_PROCESSES)
    facts = interpret(read_capture(packed(root) if as_archive else root, Task()))
    assert (facts["server.page_tables"].value, facts["host.memory.limit"].value) == (3 * MB, GB)
    assert "does not say where the data is" in facts["host.storage.free"].source


@pytest.mark.parametrize(
    ("files", "key"),
    [
        pytest.param(WITH_PROCESSES | cluster_files(700), "server.page_tables", id="two clusters"),
        pytest.param(
            WITH_PROCESSES | {f"proc/{pid}/status": "Name:\tsh\n" for pid in range(1000, 3048)},
            "server.page_tables",
            id="cut off at the limit of sos",
        ),
        pytest.param(
            {path: text for path, text in WITH_PROCESSES.items() if path != "sys/fs/cgroup/cgroup.controllers"},
            "host.memory.limit",
            id="a cgroup above is missing",
        ),
    ],
)
def test_what_a_mirror_shows_only_in_part_stays_unknown(tmp_path, files, key):
    assert interpret(read_bytes(tmp_path, tar_of(*files.items())))[key].origin is Origin.UNKNOWN


@pytest.mark.parametrize("as_archive", [False, True])
def test_nothing_outside_is_followed(tmp_path, as_archive):
    (tmp_path / "private").write_text("outside")
    links = {
        "proc/meminfo": str(tmp_path / "private"),
        "proc/vmstat": "../../private",
        "proc/sys/kernel/hostname": "hostname",
        "sys": "/sys",
    }
    root = mirror(tmp_path / "dump", {"proc/cpuinfo": x86()}, links)
    os.mkfifo(root / "proc/cmdline")
    assert list(read_capture(packed(root) if as_archive else root, Task()).files) == ["/proc/cpuinfo"]


def test_names_that_climb_out_are_passed_over(tmp_path):
    data = tar_of(("proc/cpuinfo", x86()), ("proc/../../proc/meminfo", meminfo()))
    assert list(read_bytes(tmp_path, data).files) == ["/proc/cpuinfo"]
    assert [file.name for file in tmp_path.iterdir()] == ["capture"]


WHOLE = tar_of(*FILES.items())
ZIPPED = gzip.compress(WHOLE, mtime=0)


@pytest.mark.parametrize(
    ("data", "wording"),
    [
        pytest.param(b"", "damaged", id="empty"),
        pytest.param(b"PK\x03\x04" * 400, "is a ZIP archive", id="zip"),
        pytest.param(WHOLE[:1024], "damaged", id="cut between files"),
        pytest.param(ZIPPED[:-30], "damaged", id="cut short"),
        pytest.param(ZIPPED[:-8] + bytes(8), "damaged", id="wrong checksum"),
        pytest.param(tar_of(("notes.txt", "hello")), "no capture", id="something else"),
        pytest.param(tar_of(("a/proc/cpuinfo", ""), ("b/proc/cpuinfo", "")), "2 hosts", id="two hosts"),
        pytest.param(tar_of(("pgcaliper/session.json", "{}")), "description of the server", id="bad session"),
    ],
)
def test_what_cannot_be_used_is_refused_in_words(tmp_path, data, wording):
    with pytest.raises(Failure, match=wording):
        read_bytes(tmp_path, data)


@pytest.mark.parametrize("name", ["proc/cpuinfo", "var/log/messages"])
def test_a_huge_entry_is_refused_from_its_header(tmp_path, name):
    header = tarfile.TarInfo(name)
    header.size = 2**40
    with pytest.raises(Failure, match="too large"):
        read_bytes(tmp_path, gzip.compress(header.tobuf() + bytes(1024)))


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_READ", "LARGEST_FILE"])
def test_the_limits_hold_for_folders_and_archives(tmp_path, monkeypatch, limit):
    mirror(tmp_path / "case" / "a" / "b" / "c", FILES | {"proc/vmstat": "x" * 2000})
    archive = packed(tmp_path / "case")
    monkeypatch.setattr(tree, limit, 2 if limit == "MOST_ENTRIES" else 1500)
    for path in tmp_path / "case", archive:
        with pytest.raises(Failure, match="too large"):
            read_capture(path, Task())


def test_a_missing_path_and_a_stop(tmp_path):
    with pytest.raises(Failure, match="cannot be read"):
        read_capture(tmp_path / "absent", Task())
    task = Task()
    task.cancel()
    with pytest.raises(Cancelled):
        read_capture(packed(mirror(tmp_path / "dump")), task)


@settings(max_examples=examples(200))
@given(
    st.integers(0, 5), st.sampled_from([0, 100, 124, 135, 156, 157, 257, 345, 482]), st.binary(max_size=12), st.data()
)
def test_an_archive_with_an_odd_header_is_read_or_refused(tmp_path, entry, field, junk, data):
    archive, start = bytearray(WHOLE), entry * 1024
    archive[start + field : start + field + len(junk)] = junk
    archive[start + 156] = data.draw(st.sampled_from(b"0125LKSxg"))
    # A correct checksum gets the header past the first check.
    archive[start + 148 : start + 156] = b" " * 8
    archive[start + 148 : start + 155] = b"%06o\0" % sum(archive[start : start + 512])
    with contextlib.suppress(Failure):
        assert interpret(read_bytes(tmp_path, archive)).text("host.access") == "capture"
