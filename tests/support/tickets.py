"""Reading text as if it had been pasted."""

from pathlib import Path

from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import SourceText, with_sources

SAMPLES = Path(__file__).parents[1] / "samples" / "tickets"
RAM = "MemTotal: 67108864 kB\n"


def pasted(text):
    return with_sources(new_assessment(), [SourceText("the pasted text", text)], Task())


def cautions(assessment):
    return " ".join(assessment.snapshot.cautions)


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text(encoding="utf-8")
