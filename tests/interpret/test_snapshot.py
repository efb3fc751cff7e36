"""Snapshots of a real server, changed into ones that cannot be started here, or damaged."""

import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.interpret.identity import identify
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.units import Unit
from pgcaliper.model.vocabulary import term
from tests.support.hosts import disk
from tests.support.live_servers import snapshot_of
from tests.support.needs import examples

TYPES = {Unit.TEXT: (str,), Unit.FLAG: (bool,), Unit.COUNT: (int,), Unit.BYTES: (int,), Unit.BYTES_PER_SECOND: (int,)}
JUNK = st.sampled_from(
    ["", "0", "-1", "9" * 19, "9" * 5000, "1e999", "²", "٣", "max", "null", "[]", ":", "\n", "..", "["]
)


@pytest.fixture(scope="module")
def real(server):
    with server.connect():
        snapshot = snapshot_of(server)
    extras = {"/proc/spl/kstat/zfs/arcstats": "size 4 1\nc_max 4 2\n", "/sys/kernel/debug/x86/pti_enabled": "1"}
    few = [each for each in json.loads(snapshot.rows["settings"]) if re.match("huge|shared|lock_|stat", each["name"])]
    snapshot.rows["settings"] = json.dumps(few)
    return replace(snapshot, files=snapshot.files | extras | disk("dm-0", "253:0", slaves=["sda1"]))


def with_session(snapshot, **changes):
    session = json.dumps(json.loads(snapshot.rows["session"]) | changes)
    return replace(snapshot, files={}, postmaster_pid=None, host_access="none", rows={"session": session})


@pytest.mark.parametrize(
    ("banner", "number", "expected"),
    [
        ("PostgreSQL 9.3.25 on x86_64-unknown-linux-gnu", 90325, ("9.3.25", "linux", False)),
        ("PostgreSQL 9.4rc1 on amd64-portbld-freebsd10.1", 90400, ("9.4.0", "bsd", None)),
        ("PostgreSQL 16.4, compiled by Visual C++ build 1940, 64-bit", 160004, ("16.4", "windows", None)),
        ("PostgreSQL 21devel on aarch64-apple-darwin", 210000, ("21.0", "macos", None)),
    ],
)
def test_versions_and_systems(real, banner, number, expected):
    facts = interpret(with_session(real, banner=banner, version_number=number))
    assert tuple(facts[key].value for key in ("server.version", "host.os", "server.huge_pages_in_use")) == expected
    assert facts["server.connections.total"].origin is Origin.UNKNOWN


@st.composite
def damaged(draw, text):
    pieces = re.split(r"(\w+)", text)
    for _ in range(draw(st.integers(1, 4))):
        pieces[draw(st.integers(0, len(pieces) - 1))] = draw(JUNK | st.text(max_size=4))
    return "".join(pieces[: draw(st.none() | st.integers(0, len(pieces)))])


@settings(max_examples=examples(60))
@given(st.data())
def test_damaged_text_gives_facts_of_the_right_kind_or_unknowns(real, data):
    texts = {"files": dict(real.files), "rows": dict(real.rows)}
    for part, count in ("files", 12), ("rows", 2):
        names = sorted(texts[part])
        for position in data.draw(st.lists(st.integers(0, 999), min_size=count, max_size=count)):
            name = names[position % len(names)]
            texts[part][name] = data.draw(damaged(texts[part][name]))
    snapshot = replace(real, **texts)
    identify(snapshot)
    facts = interpret(snapshot)
    assert msgspec.json.decode(msgspec.json.encode(facts), type=Facts).by_key == facts.by_key
    for key, fact in facts.by_key.items():
        assert fact.source
        if fact.value is not None:
            assert fact.origin is not Origin.UNKNOWN
            assert type(fact.value) in TYPES.get(term(key).unit, (int, float))
            assert isinstance(fact.value, str) or fact.value >= 0
            term(key).show(fact.value)
