import gzip
import json
import math
import tracemalloc
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.export.markdown import render_markdown
from pgcaliper.model.errors import Failure
from pgcaliper.model.experiments import Comparison
from pgcaliper.model.observation import Observation
from pgcaliper.model.report import ReportOptions
from pgcaliper.store import assessments
from pgcaliper.store.assessments import FORMAT, load_assessment, save_assessment
from tests.support.assessments import NOON, SAMPLES, complete, empty, experiment
from tests.support.needs import examples

SAMPLE = SAMPLES / f"format-{FORMAT}.pgcal"


def lines_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def write_lines(path, lines):
    path.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode(), 1))
    return path


def leaves(value, trail=()):
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*trail, key))
    else:
        yield trail, value


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "work.pgcal"


@pytest.mark.parametrize("make", [empty, complete, lambda: replace(empty(), observation=Observation(NOON))])
def test_reopens_just_as_it_was_saved(path, make):
    assessment = make()
    save_assessment(assessment, path)
    assert load_assessment(path) == assessment


def test_values_that_json_cannot_hold_do_not_cost_the_save(path):
    unbounded = replace(experiment(), comparisons=(Comparison("4GB", 1.2, 0, math.inf, "no-measurable-difference"),))
    save_assessment(replace(empty(), experiments=(unbounded,), notes="caf\udce9", entered={"a": "inf", "b": "1"}), path)
    reopened = load_assessment(path)
    assert (reopened.experiments, reopened.notes, reopened.entered) == ((unbounded,), "caf?", {"a": "inf", "b": "1"})


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_the_sample_of_every_format_still_opens_and_prints(number):
    assessment = load_assessment(SAMPLES / f"format-{number}.pgcal")
    assert assessment.advice.plan.settings["shared_buffers"] == "12GB"
    assert assessment.observation.series["commits"][59:61] == (1581, None)
    assert "Backups of ledger are never restored" in render_markdown(assessment, ReportOptions())


def test_no_field_of_the_current_format_has_been_renamed_or_dropped():
    understood = dict(leaves(msgspec.to_builtins(load_assessment(SAMPLE))))
    assert [trail for trail, value in leaves(lines_of(SAMPLE)[1]) if understood.get(trail, ...) != value] == []


def test_a_newer_format_is_recognised_by_its_envelope_alone(path):
    write_lines(path, [{"kind": "pgcaliper-assessment", "format": FORMAT + 1, "written_by": "9.0"}, "anything"])
    before = path.read_bytes()
    with pytest.raises(Failure, match=r"newer pgcaliper \(9\.0\)"):
        load_assessment(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "content", [b"", b"%PDF-1.7", gzip.compress(b'{"format": 1}\n', mtime=0), gzip.compress(b"\xff\n", mtime=0)]
)
def test_another_kind_of_file_is_called_that(path, content):
    path.write_bytes(content)
    with pytest.raises(Failure, match="is not a pgcaliper assessment"):
        load_assessment(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Failure, match=r"gone\.pgcal could not be read: no such file"):
        load_assessment(tmp_path / "gone.pgcal")


def test_a_file_that_claims_too_much_is_refused_before_it_is_read(path):
    header, *rest = lines_of(SAMPLE)
    with pytest.raises(Failure, match="more samples"):
        load_assessment(write_lines(path, [header | {"samples": 10**9}, *rest]))


def test_a_small_file_that_unpacks_without_end_costs_no_more_than_the_limit(path, monkeypatch):
    monkeypatch.setattr(assessments, "MAX_LINE_BYTES", 2**20)
    path.write_bytes(write_lines(path, lines_of(SAMPLE)[:1]).read_bytes() + gzip.compress(b" " * 2**20) * 500)
    tracemalloc.start()
    try:
        with pytest.raises(Failure, match="over its limit"):
            load_assessment(path)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


def test_what_could_not_be_reopened_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(assessments, "MAX_SAMPLE_VALUES", 100)
    with pytest.raises(Failure, match="too large"):
        save_assessment(complete(), tmp_path / "work.pgcal")
    assert not list(tmp_path.iterdir())


@given(data=st.data())
def test_a_cut_file_is_refused_and_a_changed_byte_is_never_believed(path, data):
    whole = SAMPLE.read_bytes()
    place = data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(whole[:place])
    with pytest.raises(Failure):
        load_assessment(path)
    path.write_bytes(whole[:place] + bytes([data.draw(st.integers(0, 255))]) + whole[place + 1 :])
    with suppress(Failure):
        assert load_assessment(path) == load_assessment(SAMPLE)


ODD_VALUES = [None, True, 0, -1, 10**30, 1e308, "", "nan", "inf", "x", "0001-01-01T00:00:00+14:00", [], {}, [[]]]


@settings(max_examples=examples(150))
@given(data=st.data())
def test_an_edited_file_is_reported_on_or_refused_in_words(path, data):
    lines = lines_of(SAMPLE)
    trail = data.draw(st.sampled_from([trail for trail, _ in leaves(lines[:2])]) | st.tuples(st.integers(0, 5)))
    *way, last = trail[: len(trail) - data.draw(st.integers(0, min(len(trail) - 1, 1)))]
    parent = lines
    for key in way:
        parent = parent[key]
    parent[last] = data.draw(st.sampled_from(ODD_VALUES))
    options = ReportOptions(redact=data.draw(st.booleans()))
    with suppress(Failure):
        assert render_markdown(load_assessment(write_lines(path, lines)), options).startswith("# PostgreSQL tuning")
