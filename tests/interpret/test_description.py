import contextlib
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.interpret.description import parse_description
from pgcaliper.interpret.entry import parse_entry
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import GB
from pgcaliper.model.vocabulary import TERMS
from tests.support.advice import advised
from tests.support.needs import examples

CLEAN = """# The café's orders.
[host]
memory.total = "96GB"
storage.class = "ssd"
[server]
version = "16.10"
connections.total = 1200
[settings]
shared_buffers = "24GB"
huge_pages = "off"
[workload]
kind = "read-mostly"
"""
TYPED = """[Host]
Memory.Total = 96 gb   # all of it
storage.class = SSD
[server]
version = 16.10
connections.total = 1,200
[settings]
shared_buffers = “24576 MiB”
huge_pages = False
[workload]
kind = 'Read Mostly'
"""


@pytest.mark.parametrize(
    "data",
    [
        TYPED.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" = ", "\u00a0=\t").encode(),
    ],
)
def test_a_file_as_people_type_it_reads_like_a_clean_one(data):
    entered = parse_description(data)
    assert entered == parse_description(CLEAN.encode())
    assert (entered["host.memory.total"], entered["server.version"]) == (96 * GB, "16.10")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("host.memory.total = 128", "host.memory.total.*unit"),
        ('host.memory.total = "1,5TB"', "host.memory.total"),
        ('host.memory.total = "1,024TB"', "decimals or thousands"),
        ('host.memory.total = "128kB"', "host.memory.total.*range"),
        ('host.memory.totl = "8GB"', "Did you mean host.memory.total"),
        ('[server]\nmemory.total = "8GB"', "Did you mean host.memory.total"),
        ('settings.shared_bufers = "8GB"', "Did you mean settings.shared_buffers"),
        ("settings.shared_buffers = 16384", "settings.shared_buffers.*unit"),
        ("server.version = 9", "server.version"),
        ("server.connections.total = 1.500", "server.connections.total"),
        ("server.connections.total = -4", "server.connections.total"),
        ("server.connections = {total = 5, active = 9}", "active is greater than"),
        ("host.cpu.count = true", "host.cpu.count"),
        ("host.cpu.count = [8]", "host.cpu.count"),
        ("host.storage.class = fast", "hdd, ssd, nvme, network"),
        ("host.huge_pages.size = 3MB", "host.huge_pages.size"),
        ("host = {memory.total = '8GB', huge_pages = {size = '1GB', total = 4096}}", "number of pages"),
        ("# nothing yet", "no facts"),
        ("probe.knee = 4", "only ever measured"),
        ("host.pti = true\nHOST.pti = false", "twice"),
        ("[host]\nmemory.total: 8GB", "line 2"),
    ],
)
def test_an_ambiguous_or_impossible_value_is_refused_by_name(text, words):
    with pytest.raises(Failure, match=words):
        parse_description(text.encode())


def test_no_real_setting_is_taken_for_a_misspelling(server):
    for name, value in server.sql("SELECT lower(name), current_setting(name) FROM pg_settings WHERE setting <> ''"):
        assert parse_entry(f"settings.{name}", value) == " ".join(value.split())


def test_a_described_server_takes_its_versions_defaults():
    facts = with_entered(Facts(), {"server.version": "13.2"})
    assert (facts.setting("checkpoint_completion_target"), facts["settings.work_mem"].origin) == ("0.5", "assumed")
    assert (facts.flag("host.dedicated"), facts.text("host.os")) == (True, "linux")
    assert not facts.known("settings.huge_page_size")
    assert not facts.known("host.memory.total")


@pytest.mark.parametrize("collected", [{"settings.work_mem": "8MB"}, {"host.cpu.count": 4}])
def test_nothing_is_assumed_about_a_real_server_or_a_host_alone(collected):
    facts = Facts({key: measured(value, "a test") for key, value in collected.items()})
    assert set(with_entered(facts, {"host.memory.total": GB}).by_key) == {*collected, "host.memory.total"}


KEYS = st.sampled_from([*TERMS, *(f"settings.{name}" for name in SETTINGS)])
VALUES = st.one_of(
    st.text(max_size=12),
    st.from_regex(r"-?[0-9]{1,12}([.,][0-9]{1,3})? ?(|kB|MB|gb|TiB|%|min|e99)", fullmatch=True),
    st.sampled_from(["0", "1", "true", "nan", "inf", "[]", "{}", "1979-05-27", "ssd", "olap"]),
)


@settings(max_examples=examples(150))
@given(st.dictionaries(KEYS, VALUES, max_size=12))
def test_whatever_values_are_accepted_can_be_advised_on(typed):
    entered = parse_description(CLEAN.encode())
    for key, value in typed.items():
        with contextlib.suppress(Failure):
            entered |= parse_description(f"{key} = {value}".encode())
    assert advised(with_entered(Facts(), entered)).findings


@pytest.mark.parametrize("key", ["server.connections.pools", "server.connections.databases"])
def test_a_mistyped_count_of_pools_takes_no_more_memory_than_a_real_one(key):
    facts = with_entered(Facts(), parse_description(CLEAN.encode()) | {key: 5_000_000})
    tracemalloc.start()
    try:
        advised(facts)
        assert tracemalloc.get_traced_memory()[1] < GB / 50
    finally:
        tracemalloc.stop()


@settings(max_examples=examples(300))
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 8), st.binary(max_size=8) | st.sampled_from([b"[" * 5000, b"a." * 3000])
)
def test_a_damaged_file_is_read_or_refused_in_words(start, length, junk):
    data = CLEAN.encode()
    try:
        entered = parse_description(data[:start] + junk + data[start + length :])
    except Failure as failure:
        assert failure.next_step  # noqa: PT017
    else:
        assert all(isinstance(value, bool | int | float | str) for value in entered.values())
