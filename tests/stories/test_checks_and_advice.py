"""The guided checks, and the advice that opens with its three answers."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QTableView

from pgcaliper.gui.screens.advise.answer_card import AnswerCard
from pgcaliper.gui.theme import theme
from pgcaliper.gui.widgets.forecast_slider import ForecastSlider
from pgcaliper.gui.widgets.pictures import Badges, BarPicture
from pgcaliper.model.facts import measured
from pgcaliper.model.units import MB
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, with_current_advice
from tests.support.advice import described, finding
from tests.support.window import pause, pixels_of

DEMO = Path(__file__).parents[1] / "samples" / "demo-before.pgcal"


def show(user, assessment, folder):
    save_assessment(with_current_advice(assessment), folder / "a.pgcal")
    user.window.resize(1280, 720)
    user.open(folder / "a.pgcal")


def inspected(facts):
    as_measured = {
        key: measured(fact.value, "a test") for key, fact in facts.by_key.items() if fact.origin == "entered"
    }
    return replace(new_assessment(), collected=facts.overlaid(as_measured))


def card_text(user, subject):
    return "\n".join(each.text() for each in user.find(AnswerCard, subject).findChildren(QLabel) if each.isVisible())


def test_next_walks_through_the_subjects_and_asks_only_what_was_not_measured(user, tmp_path):
    flaws = {"l1tf": "Not affected", "meltdown": "Mitigation: PTI", "spectre_v2": "Vulnerable"}
    facts = described({f"host.vulnerabilities.{name}": line for name, line in flaws.items()}, connections=90)
    show(user, inspected(facts), tmp_path)
    user.go("Checks")
    user.press("CPU flags and mitigations")
    user.sees("1 of 6")
    (badges,) = user.until(lambda: user.visible(Badges))
    assert badges.accessibleDescription() == "Spectre v2: open\nMeltdown: mitigated\nNot affected by 1 flaw"
    assert "Not measured" not in user.text()

    user.press("Details")
    rows = user.find(QTableView, "Facts").model()
    assert [rows.index(row, 0).data() for row in range(3)] == ["spectre_v2", "meltdown", "l1tf"]
    user.type("Filter the facts", "logical")
    user.enter("Your value", "12")
    assert user.assessment.facts.cpus == 12
    user.press("Details")

    for _ in range(3):
        user.press("Next")
    user.sees("4 of 6")
    user.choose("Storage class", "SSD")
    verdict = finding(user.assessment.advice, "storage-class")
    assert verdict.severity.needs_action
    user.press("Back")
    user.sees("3 of 6")

    user.press("Connections")
    assert "Idle: 86" in user.find(BarPicture, "Connections against max_connections").accessibleDescription()
    user.press("Storage")
    user.press(verdict.title)
    user.sees("ALTER SYSTEM SET random_page_cost")
    assert user.screen.title == "Advice"


def test_checks_open_on_the_worst_subject(user, tmp_path):
    show(user, inspected(described({"server.missing_standbys": 1})), tmp_path)
    user.go("Checks")
    user.sees("6 of 6")


def test_the_three_answers_are_in_view_and_a_finding_opens_with_its_sql(user, untuned):
    user.window.resize(1280, 720)
    user.describe(untuned)
    plan = user.assessment.advice.plan
    pause(0.1)
    assert "restart" in card_text(user, "shared_buffers")
    assert f"{plan.sysctl['vm.nr_hugepages']:,} pages" in card_text(user, "Huge pages")
    assert f"pool of {plan.pooler.default_pool_size}" in card_text(user, "Pooling")
    for card in user.visible(AnswerCard):
        assert card.visibleRegion().boundingRect() == card.rect()
        assert pixels_of(card, theme.series_colour(0)) > 20

    buffers = finding(user.assessment.advice, "shared-buffers")
    user.press(buffers.title)
    user.press("Copy")
    assert f"ALTER SYSTEM SET shared_buffers = '{plan.settings['shared_buffers']}';" in QApplication.clipboard().text()
    assert "Do not run this alone" in user.text()
    assert buffers.meaning not in user.text()
    user.press("Show the reasoning")
    user.sees(buffers.meaning)


def test_a_healthy_server_still_has_three_cards(user, tmp_path):
    show(user, inspected(described()), tmp_path)
    for subject in "shared_buffers", "Huge pages", "Pooling":
        assert "No change needed" in card_text(user, subject)


def test_the_forecast_is_dragged_read_and_pinned_and_keeps_its_diagnosis(user, tmp_path):
    show(user, load_assessment(DEMO), tmp_path)
    diagnosis = finding(user.assessment.advice, "shared-buffers").title
    pause(0.1)
    slider = user.find(ForecastSlider, "Forecast")

    QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=QPoint(round(slider.x_of(32 * MB)), 30))
    user.sees(f"Hit ratio {user.assessment.facts.number('workload.hit_ratio'):.1%}  ·  Time unchanged")
    target = QPoint(round(slider.x_of(64 * MB)), 30)
    QTest.mouseMove(slider, target)
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=target)
    user.sees("Memory +32 MB")
    QTest.keyClick(slider, Qt.Key.Key_Right)
    user.press("Pin 80 MB")

    assert user.assessment.advice.plan.settings["shared_buffers"] == "80MB"
    user.sees("32 MB → 80 MB")
    user.sees("pinned at 80 MB; recommended")
    assert diagnosis in finding(user.assessment.advice, "shared-buffers").meaning
    user.press("Unpin")
    assert not user.assessment.pins


def test_a_critical_finding_has_its_action_above_the_cards(user, tmp_path):
    show(user, inspected(described({"server.xid_age": 2_000_000_000})), tmp_path)
    safeguards = finding(user.assessment.advice, "safeguards")
    assert safeguards.severity == "critical"
    user.sees("What to do first")
    assert safeguards.action.partition(". ")[0] in user.text()
