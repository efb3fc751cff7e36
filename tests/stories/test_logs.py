"""Logs in the window: alone, and beside a live connection."""

import gzip

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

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


def test_a_manifest_a_table_and_a_log_dropped_together_make_one_assessment(user, tmp_path):
    files = {
        "values.yaml": b"primary:\n  resources:\n    limits:\n      memory: 2Gi\n",
        "ticket.md": b"| Setting | Value |\n| **shared_buffers** | 1GB |\n| max_connections | 1.500 |\n",
        "server.log.gz": gzip.compress(at("01:00:00", REFUSED).encode()),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(tmp_path / name) for name in files])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *keys))
    user.sees("the separator could mark thousands or decimals")
    (question,) = user.assessment.snapshot.questions
    user.choose(question.cause, "1500")
    user.press("Use these answers")
    user.until(lambda: user.assessment.facts.setting("max_connections"))
    assert user.assessment.facts.usable_memory == 2 * 2**30
    assert "max_connections (1,500) is reached" in finding(user.assessment.advice, "pooling").title
