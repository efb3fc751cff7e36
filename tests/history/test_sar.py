"""The output of the real sar and sadf, and of days that a test cannot wait for."""

import lzma
import os
from datetime import UTC, datetime

import psutil
import pytest

from pgcaliper.model.errors import Failure
from pgcaliper.model.series import Series
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, KB
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import SourceText, with_sources
from tests.support import sar as sysstat
from tests.support.command import pdf_text, pgcaliper_json
from tests.support.sar import sar_day

GERMAN, AMERICAN = "de_DE.UTF-8", "en_US.UTF-8"


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return sysstat.record(tmp_path_factory.mktemp("sar") / "sa01")


def read(*sources):
    given = [SourceText(f"text {n}", each) if isinstance(each, str) else each for n, each in enumerate(sources)]
    return with_sources(new_assessment(), given, Task())


def test_every_form_and_locale_gives_the_same_samples(binary):
    german, american = sysstat.sar(binary, GERMAN), sysstat.sar(binary, AMERICAN)
    assert "0,00" in german
    assert "M  " in american
    expected = read(sysstat.sadf(binary, "C", "-d", "-U"))
    assert len(expected.observation.times) == sysstat.SAMPLES
    assert {Series.CPU_USER, Series.HOST_PAGE_TABLES, Series.MEMORY_USED} <= expected.observation.series.keys()
    forms = [sysstat.sadf(binary, GERMAN, "-d"), sysstat.sadf(binary, GERMAN), sysstat.sadf(binary, "C", "-j")]
    for text in german, american, sysstat.sar(binary, "C"), *forms:
        assessment = read(text)
        assert assessment.snapshot is None
        assert assessment.observation.times == expected.observation.times
        assert assessment.observation.series == expected.observation.series
        assert assessment.facts.number("host.memory.total") == pytest.approx(psutil.virtual_memory().total, rel=0.002)
        assert assessment.facts.number("host.cpu.count") == os.cpu_count()


def test_a_binary_file_gets_the_command_that_converts_it(binary):
    with pytest.raises(Failure, match=r"sadf -d -U \S*sa01 -- -A"):
        read(binary)


def test_a_week_of_files_gives_the_peak_a_trend_and_a_report(tmp_path, untuned):
    folder, report = tmp_path / "sa", tmp_path / "report.pdf"
    folder.mkdir()
    (folder / "sa02").write_bytes(b"\x96\xd5\x75\x21" + bytes(100))
    for number in range(2, 10):
        text = sar_day(f"{number:02}/03/26", lambda hour, number=number: 40 + 2 * number if 10 < hour < 17 else 3)
        (folder / f"sar{number:02}.xz").write_bytes(lzma.compress(text.encode()))
    result = pgcaliper_json("assess", "--from", folder, "--describe", untuned, "--report", report)
    assert datetime.fromtimestamp(result["stretch"]["start"], UTC) == datetime(2026, 3, 9, 10, 0, 1, tzinfo=UTC)
    assert result["facts"]["workload.cpu_busy"]["value"] == pytest.approx(0.63)
    assert result["trends"][0]["per_day"] == pytest.approx(0.02)
    assert result["trend_limit"]["resource"] == "cpu"
    assert "Sampled by sar, at intervals of 60 minutes" in pdf_text(report)


def test_it_is_read_among_other_text_and_says_what_it_assumed():
    mail = f"Hello,\n$ sar -A\n{sar_day('03/04/26')}\nshared_buffers = 2GB\n"
    assessment = read("\n".join(f"> {line}" for line in mail.splitlines()))
    assert assessment.facts.setting_size("shared_buffers") == 2 * GB
    assert assessment.facts.number("host.memory.total") == 16 * GB
    assert assessment.observation.series[Series.MEMORY_CACHE][0] == 8 * GB + 1024 * KB
    assert assessment.observation.seconds == 24 * 3600
    assert "taken as UTC" in assessment.observation.notes[-1]
    assert "two ways" in assessment.history.cautions[0]
    assert not assessment.facts.known("workload.transactions_per_second")
    assert read("Hello,\n" + sar_day("2026-03-04")).snapshot is None


def test_a_missing_day_and_a_reboot_are_gaps():
    rebooted = sar_day("2026-03-04").partition("05:00:01")[0] + "\n05:10:00  LINUX RESTART\t(16 CPU)\n\n"
    rebooted += "06:00:01  CPU  %user  %system\n07:00:01  all  9.00  1.00\n"
    observation = read(sar_day("2026-03-02"), rebooted).observation
    assert [marker.text for marker in observation.markers] == ["sar has no samples.", "The host restarted."]
    assert observation.seconds == (24 + 4 + 1) * 3600


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([sar_day("2026-03-02"), sar_day("2026-03-03", host="db2")], "several hosts: db1 and db2"),
        ([sar_day("2026-03-02").partition("\n")[2]], "lacks its first line"),
        ([sar_day("2026-03-02").partition("02:00:01")[0]], "fewer than two samples"),
        ([sar_day("45/45/45")], "cannot be read"),
        (['{"sysstat": {"hosts": [{"nodename": "db1"'], "cut short"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(texts, cause):
    with pytest.raises(Failure, match=cause):
        read(*texts)
