"""Whatever the workflows produce can be saved, reopened and printed."""

import json
import math

import msgspec
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.cli.json_output import assessment_json, print_json
from pgcaliper.export.markdown import render_markdown
from pgcaliper.model.errors import Failure
from pgcaliper.model.observation import TimeRange
from pgcaliper.model.report import ReportOptions
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.store.error_log import log_error, read_log
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_observation, with_time_range
from pgcaliper.workflows.follow_up import following
from pgcaliper.workflows.observing import checked_time_range
from pgcaliper.workflows.outputs import deliver
from tests.support.needs import examples
from tests.support.samples import observation_of

DESCRIBED = {"host.memory.total": 2**34, "server.version": "17", "settings.shared_buffers": "1GB"}
phases = st.lists(st.tuples(st.sampled_from([None, 0, 1, 50, 5000]), st.integers(1, 40)), min_size=1, max_size=5)


def observed(load, interval, left_out=()):
    """`load` lists TPS, or None for a gap, each with its number of samples."""
    rates = [rate for rate, samples in load for _ in range(samples)]

    def sample(second):
        if (rate := rates[second // interval - 1]) is None:
            return {"seconds": None}
        each = {"commits": 1, "rollbacks": 0, "rows_read": 9, "rows_written": 1, "transaction_ids": 0.5, "wal": 900}
        each |= {"buffer_hits": 40, "buffer_reads": 3, "database_time": 0.002, "active": 0.002, "wait_read": 0.001}
        return {name: rate * factor for name, factor in each.items() if name not in left_out} | {"connections": 20}

    observation = observation_of(sample, len(rates) * interval, interval)
    return with_observation(with_entries(new_assessment(), DESCRIBED), observation)


@settings(max_examples=examples(40))
@given(phases, phases, st.sampled_from([1, 10]), st.sets(st.sampled_from(["database_time", "active", "commits"])))
@example([(5000, 10), (1, 40)], [(5000, 10), (1, 40)], 1, set())
def test_any_observation_and_follow_up_reopens_unchanged(tmp_path_factory, before, after, interval, left_out):
    path = tmp_path_factory.mktemp("saved") / "a.pgcal"
    earlier = observed(before, interval, left_out)
    produced = [earlier, following(earlier, observed(after, interval))]
    if earlier.observation.seconds >= 2 * interval and any(earlier.observation.series["seconds"]):
        produced.append(with_time_range(earlier, checked_time_range(earlier.observation, 0, math.inf)))
    for assessment in produced:
        # With no encoding hook, so that a NumPy scalar fails here.
        msgspec.json.encode([assessment, assessment_json(assessment)])
        save_assessment(assessment, path)
        assert load_assessment(path) == assessment
        assert "nan" not in render_markdown(assessment, ReportOptions()).lower().split()


def test_a_stray_numpy_scalar_does_not_cost_the_save(tmp_path, capsys):
    assessment = replace(observed([(50, 5)], 1), time_range=TimeRange(np.float64(1.5), np.int64(9)))
    save_assessment(assessment, tmp_path / "a.pgcal")
    print_json(assessment_json(assessment))

    assert load_assessment(tmp_path / "a.pgcal").time_range == TimeRange(1.5, 9)
    assert json.loads(capsys.readouterr().out)["stretch"]["start"] == 1.5


def test_a_bug_in_one_output_is_logged_and_the_others_are_written(tmp_path):
    def write(path):
        path.write_text("the report")
        return ()

    with pytest.raises(Failure, match=r"a\.pgcal could not be written.*ZeroDivisionError.*errors\.log"):
        deliver([(tmp_path / "a.pgcal", lambda _path: 1 / 0), (tmp_path / "a.pdf", write)], print)
    assert (tmp_path / "a.pdf").exists()
    assert "ZeroDivisionError: division by zero" in read_log()


@pytest.mark.parametrize("message", ["bad value {0!r}", "in host=a password={0} port=1", "at postgresql://u:{0}@h/db"])
def test_the_log_holds_no_secret(message):
    error = RuntimeError("it failed")
    error.__cause__ = ValueError(message.format("hunter2"))
    log_error(error)
    assert "ValueError" in read_log()
    assert "hunter2" not in read_log()
