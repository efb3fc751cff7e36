"""Logs in the window: alone, and beside a live connection."""

import gzip

from tests.support.advice import finding
from tests.support.logs import at

REFUSED = "FATAL:  sorry, too many clients already"


def test_rotated_logs_make_one_assessment_with_a_timeline(user, tmp_path):
    paths = [tmp_path / f"server.log.{day}.gz" for day in (1, 2)]
    for day, path in enumerate(paths, 1):
        path.write_bytes(gzip.compress(at("01:00:00", REFUSED, f"2026-04-0{day}").encode()))
    with user.picking(*paths):
        user.shortcut("Import a capture…")
    assert "2 refused connections" in finding(user.until(lambda: user.assessment).advice, "pooling").seen
    user.go("Observe")
    user.sees("What happened when")


def test_log_lines_are_added_to_a_live_assessment_and_can_be_undone(user, server):
    user.connect(server.conninfo())
    user.shortcut("Add logs…")
    user.paste("Log lines", "[7.000001] Out of memory: Killed process 5 (postgres) total-vm:9kB, anon-rss:900000kB")
    user.press("Add the lines")
    user.sees("The findings now allow for the logs.")
    assert finding(user.assessment.advice, "memory-budget").severity == "critical"
    assert user.session.live_server
    user.session.undo()
    user.until(lambda: not user.assessment.logs)
