"""What can be read of a recording is imported, and what cannot is said."""

import gzip
import re
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgcaliper.collect import recording
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import with_sources
from tests.support.needs import examples

WHOLE = (Path(__file__).parents[1] / "store" / "samples" / "recording-1.gz").read_bytes()


def members_of(data):
    """The opening, six samples and the end."""
    members = []
    while data:
        member = zlib.decompressobj(31)
        member.decompress(data)
        members.append(data[: len(data) - len(member.unused_data)])
        data = member.unused_data
    return members


MEMBERS = members_of(WHOLE)


def observation_of(data, folder):
    (folder / "recording.gz").write_bytes(data)
    return with_sources(new_assessment(), [folder / "recording.gz"], Task()).observation


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]


@pytest.mark.parametrize("damage", [lambda member: flipped(member, 200), lambda member: member[:200]])
def test_a_damaged_sample_leaves_a_gap_and_the_later_ones_are_read(tmp_path, damage):
    observation = observation_of(b"".join([*MEMBERS[:3], damage(MEMBERS[3]), *MEMBERS[4:]]), tmp_path)

    assert ["is damaged" in note for note in observation.notes] == [True]
    assert [marker.text for marker in observation.markers] == ["The recording is damaged here."]
    assert observation.times[-1] == observation_of(WHOLE, tmp_path).times[-1]


@settings(max_examples=examples(40))
@given(st.integers(0, len(WHOLE) - 1))
def test_a_changed_byte_is_reported_or_changes_nothing(tmp_path, position):
    (path := tmp_path / "recording.gz").write_bytes(WHOLE)
    whole = recording.read_recording(path, Task())
    path.write_bytes(flipped(WHOLE, position))
    try:
        read = recording.read_recording(path, Task())
    except Failure:
        assert position < len(MEMBERS[0])
    else:
        assert read == whole or "is damaged" in read.observation.notes[0]


@pytest.mark.parametrize("first", [WHOLE, b"".join(MEMBERS[:-1])], ids=["ended", "killed"])
def test_of_two_recordings_in_one_file_the_first_is_read(tmp_path, first):
    observation = observation_of(first + WHOLE, tmp_path)

    assert observation.series == observation_of(WHOLE, tmp_path).series
    assert "more than one recording" in observation.notes[0]


def test_samples_that_come_twice_count_once(tmp_path):
    observation = observation_of(b"".join([*MEMBERS[:-1], *MEMBERS[1:]]), tmp_path)

    assert observation.series == observation_of(WHOLE, tmp_path).series
    assert "is damaged" in observation.notes[0]


def test_a_clock_that_was_set_back_leaves_a_gap(tmp_path):
    before = gzip.decompress(b"".join(MEMBERS[:-1])).decode()
    samples = gzip.decompress(b"".join(MEMBERS[1:])).decode()
    after = re.sub(r'(@@ clock\n|"clock" : )(\d+)', lambda found: f"{found[1]}{int(found[2]) - 3600}", samples)
    observation = observation_of((before + after).encode(), tmp_path)

    assert [marker.gap for marker in observation.markers] == [True]
    assert observation.pages.samples == observation_of(WHOLE, tmp_path).pages.samples


def test_a_recording_past_the_size_limit_is_read_up_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "LARGEST_UNPACKED", len(gzip.decompress(b"".join(MEMBERS[:4]))))
    observation = observation_of(WHOLE, tmp_path)

    assert len(observation.times) == 2
    assert "too large to import whole" in observation.notes[0]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["unpacked", "packed again"])
def test_it_may_have_been_unpacked_on_the_way(tmp_path, pack):
    assert observation_of(pack(gzip.decompress(WHOLE)), tmp_path) == observation_of(WHOLE, tmp_path)
