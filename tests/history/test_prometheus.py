"""Advice from a real Prometheus, which serves written samples of the exporters that Debian lacks."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from pgcaliper.access.journal import Journal
from pgcaliper.collect.history import queries
from pgcaliper.export.answers import answers
from pgcaliper.export.redaction import redacted
from pgcaliper.interpret.history import gaps
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Selection
from pgcaliper.model.observation import TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.task import Task
from pgcaliper.model.units import DAY, GB, HOUR, KB, MB
from pgcaliper.workflows import history
from pgcaliper.workflows.assessing import new_assessment, with_time_range
from pgcaliper.workflows.follow_up import changed_settings
from tests.support import exporter_samples as samples
from tests.support.command import pdf_text, pgcaliper, pgcaliper_json


def assessed(url, seconds=DAY, selection=None, **labels):
    request = history.HistoryRequest(history.parse_address(url)[0], seconds, selection or Selection(labels))
    journal = Journal()
    with history.connected(request.address, journal, Task()) as prometheus:
        return history.with_journal(history.read_periods(prometheus, request).added_to(new_assessment()), journal)


def seen(assessment, series):
    return [value for value in assessment.observation.series[series] if value is not None]


def test_days_of_history_become_a_plan_and_a_report(site, tmp_path):
    report = tmp_path / "report.pdf"
    result = pgcaliper_json("assess", "--prometheus", site.url, "--instance", "instance=db1:9187", "--report", report)
    facts = {key: fact["value"] for key, fact in result["facts"].items()}
    peak = result["stretch"]
    assert (peak["start"] % DAY, peak["end"] % DAY) == pytest.approx((13 * HOUR, 15 * HOUR), abs=300)
    tps = facts["workload.transactions_per_second"]
    assert tps == pytest.approx(1000, rel=0.03)
    # The position of the WAL is given for each of two standbys, and dm-0 repeats the traffic of its disk.
    assert facts["workload.wal_per_second"] == pytest.approx(tps * samples.WAL, rel=0.01)
    assert facts["workload.disk_reads_per_second"] == pytest.approx(tps * 4 * KB, rel=0.01)
    assert facts["workload.cpu_busy"] == pytest.approx(tps * samples.CPU_SECONDS / samples.CPUS, rel=0.01)
    assert (facts["host.memory.total"], facts["host.cpu.count"]) == (samples.MEMORY, samples.CPUS)
    assert facts["host.memory.page_tables"] == pytest.approx(tps * 300 * KB, rel=0.01)
    assert (facts["server.version"], facts["settings.checkpoint_timeout"]) == ("17.4", "5min")
    assert facts["host.cpu.pcid"] is None
    assert result["plan"]["settings"]["shared_buffers"] == "8GB"
    assert result["capacity"]["first"]
    trends = {each["subject"]: each for each in result["trends"]}
    assert (trends["traffic"]["per_day"], trends["data"]["per_day"]) == pytest.approx((20, GB), rel=0.05)
    days_left = (result["trend_limit"]["at"] - peak["end"]) / DAY
    assert days_left == pytest.approx((result["capacity"]["limits"][3]["multiple"] - 1) * 50, abs=2)
    text = pdf_text(report)
    assert "Sampled by Prometheus, at intervals of 2 minutes" in text
    assert "the first limit is WAL, around" in text


def test_the_user_chooses_a_range_within_the_period(site):
    options = "--instance", "instance=db1:9187", "--since", "3d", "--between"
    assert (
        "Give the date too" in pgcaliper("assess", "--prometheus", site.url, *options, "2:00", "4:00", status=1).stderr
    )
    day = datetime.fromtimestamp(site.event - DAY, UTC).date()
    options += f"{day}T02:00", f"{day}T04:00"
    result = pgcaliper_json("assess", "--prometheus", site.url, *options)
    assert result["stretch"]["chosen"]
    assert result["facts"]["workload.transactions_per_second"]["value"] == pytest.approx(195, rel=0.03)


def test_it_never_guesses_between_servers(site):
    said = pgcaliper("assess", "--prometheus", site.url, status=1).stderr
    assert "has 5 PostgreSQL servers" in said
    assert "\n  --instance instance=db1:9187\n" in said
    assert "\n  --instance pod=orders-2" in said
    with pytest.raises(Failure, match="no PostgreSQL server with instance=db9"):
        assessed(site.url, instance="db9")


def test_a_host_that_the_labels_do_not_pair_is_read_only_when_named(site):
    alone = assessed(site.url, instance="flaky:9187")
    assert not alone.facts.known("host.memory.total")
    assert "--host-instance instance=tuned:9100" in alone.history.cautions[0]
    named = assessed(site.url, selection=Selection({"instance": "flaky:9187"}, {"instance": "tuned:9100"}))
    assert named.facts.number("host.memory.total") == samples.MEMORY


def test_a_reset_and_an_outage_are_gaps_and_bend_no_rate(site):
    assessment = assessed(site.url, instance="flaky:9187")
    rates = seen(assessment, Series.COMMITS)
    assert (min(rates), max(rates)) == pytest.approx((400, 400), rel=0.001)
    markers = {marker.text: marker.time for marker in assessment.observation.markers}
    assert markers == pytest.approx({gaps.NO_SAMPLES: site.outage[0], gaps.RESET: site.event}, abs=150)
    assert {"gap", "reset"} <= {event.kind for event in assessment.profile.timeline}
    # Prometheus repeats the last sample for five minutes.
    during = assessment.observation.between(site.outage[0] + 1, site.outage[1])
    assert not any(during.series[Series.CONNECTIONS])


def test_the_exporter_and_the_standbys_are_not_counted_as_load(site):
    profile = assessed(site.url, instance="flaky:9187").profile
    assert profile.active_sessions == pytest.approx(400 * (samples.CPU_SECONDS + samples.READS / 1e4), rel=0.02)
    assert [each.client.application for each in profile.clients] == ["web"]


def test_a_server_with_a_lower_limit_on_points_is_asked_for_less(site, monkeypatch):
    monkeypatch.setattr(queries, "POINTS_IN_A_REQUEST", 20_000)
    too_long = queries.Grid(int(site.event) - 12_000, 1, 12_000)
    address = history.parse_address(site.url)[0]
    with history.connected(address, Journal(), Task()) as prometheus:
        server = history.catalogue_of(prometheus, DAY).servers[0]
        reader = queries.ExporterReader(prometheus, server, too_long.times, too_long)
        assert reader.over_grid("time()")[()].tolist() == too_long.times.tolist()


def test_a_queue_at_pgbouncer_is_the_bottleneck(site):
    assessment = assessed(site.url, instance="pooled:9187")
    assert assessment.advice.diagnosis.bottleneck == "pooler"
    assert assessment.profile.pooler_queue == pytest.approx(12, rel=0.01)
    assert seen(assessment, Series.POOLER_HOLD)[0] == pytest.approx(5, rel=0.01)
    assert [(pool.mode, pool.size) for pool in assessment.facts.pooler.pools] == [("transaction", 5)]


def test_cloudnative_pg_has_its_own_units_and_shows_a_failover(site):
    assessment = assessed(site.url, pod="orders-2")
    facts = assessment.facts
    assert (facts.setting_size("shared_buffers"), facts.setting_size("work_mem")) == (128 * MB, 4 * MB)
    assert (facts.platform.key, facts.flag("server.standby")) == ("cloudnative-pg", False)
    assert facts.number("server.data_size") == 50 * GB
    assert [marker.text for marker in assessment.observation.markers] == [gaps.PROMOTED]
    assert assessment.profile.pooler_queue == pytest.approx(2, rel=0.01)
    assert not facts.known("workload.running")
    assert not [finding for finding in assessment.findings if "session mode" in finding.action]


def test_requests_are_journalled_and_a_redacted_copy_names_nothing(site):
    assessment = assessed(site.url, instance="tuned:9187")
    assert all(entry.text.startswith(f"GET {site.url}/api/v1/") for entry in assessment.journal)
    assert any("tuned:9187" in entry.text for entry in assessment.journal)
    copy = repr(redacted(assessment))
    assert not [name for name in ("tuned", "127.0.0.1", "shop0") if name in copy]


def test_the_last_change_is_followed_up_from_the_history_alone(site):
    result = pgcaliper_json(
        "assess", "--prometheus", site.url, "--instance", "instance=tuned:9187", "--changed-at", "last"
    )
    difference = result["since_baseline"]
    assert [(each["before"], each["after"]) for each in difference["settings"]] == [("1GB", "8GB")]
    assert difference["verdict"]["outcome"] == "gain"
    reads = next(each for each in difference["delivered"] if each["key"] == "reads")
    assert reads["before"] == pytest.approx(10 * reads["after"], rel=0.01)


def test_the_advice_rests_on_the_period_since_the_last_change(site):
    assessment = assessed(site.url, instance="tuned:9187")
    assert assessment.time_range.start >= site.event - 60
    assert assessment.observation.times[0] < site.event - HOUR
    assert any("rests on the period since then" in note for note in assessment.observation.notes)


def test_an_earlier_time_range_has_the_settings_of_its_own_end(site):
    earlier = with_time_range(assessed(site.url, instance="tuned:9187"), TimeRange(0, site.event - 600, chosen=True))
    assert earlier.facts.setting_size("shared_buffers") == GB
    assert changed_settings(earlier, with_time_range(earlier, None)) == ["shared_buffers"]


def test_page_tables_that_only_the_planned_buffers_would_need_are_not_a_saving(site):
    answer = next(each for each in answers(assessed(site.url, instance="db1:9187")) if each.subject == "Huge pages")
    assert "of page tables for the planned buffers" in answer.gain + answer.note


def test_a_follow_up_keeps_to_the_baselines_server_and_waits_for_samples(site):
    baseline = assessed(site.url, instance="tuned:9187")
    older = replace(baseline, created_at=datetime.fromtimestamp(site.event, UTC))
    address = history.parse_address(site.url)[0]
    same, other = (history.HistoryRequest(address, DAY, Selection(each)) for each in ({}, {"instance": "db1:9187"}))
    with history.connected(address, Journal(), Task()) as prometheus:
        assert history.read_periods(prometheus, same, baseline=older).latest[0].host_name == "tuned"
        with pytest.raises(Failure, match="of another server"):
            history.read_periods(prometheus, other, baseline=older)
        with pytest.raises(Failure) as too_soon:
            history.read_periods(prometheus, same, baseline=baseline)
    assert "Wait for a peak period" in too_soon.value.next_step


def test_another_servers_history_beside_a_connection_gives_no_report(site, server, tmp_path):
    options = "--prometheus", site.url, "--instance", "instance=tuned:9187", "--report", tmp_path / "report.pdf"
    result = pgcaliper("assess", server.conninfo(), *options, status=1)
    assert "The history is of another server" in result.stderr
    assert not result.stdout
    assert not list(tmp_path.glob("*.pdf"))


def test_a_follow_up_reads_only_what_came_after_the_change(site):
    address = history.parse_address(site.url)[0]
    request = history.HistoryRequest(address, DAY, Selection({"instance": "tuned:9187"}))
    baseline = replace(new_assessment(), created_at=datetime.fromtimestamp(site.event - HOUR, UTC))
    with history.connected(address, Journal(), Task()) as prometheus:
        later = history.read_periods(prometheus, request, baseline=baseline).added_to(new_assessment())
        for instance, changed_at, cause in [
            ("flaky:9187", "last", "None of shared_buffers"),
            ("tuned:9187", "2001-01-01", "outside the period"),
            ("tuned:9187", "soon", "not a date"),
        ]:
            wrong = history.HistoryRequest(address, DAY, Selection({"instance": instance}), changed_at)
            with pytest.raises(Failure, match=cause):
                history.read_periods(prometheus, wrong)
    assert max(seen(later, Series.BUFFER_READS)) == pytest.approx(400, rel=0.01)
