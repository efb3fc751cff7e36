"""Reading what users bring, and writing what they take away."""

from collections.abc import Callable
from pathlib import Path

from pgcaliper.collect.file_kinds import refuse_binary
from pgcaliper.interpret.description import parse_description
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Value
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.report import ReportOptions
from pgcaliper.workflows.outputs import OutputNotes, write_document
from pgcaliper.workflows.plan_folder import write_plan_folder

REPORT_SUFFIXES = (".pdf", ".md")
_LARGEST_TEXT = 2**20


def _read_small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_TEXT + 1)
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}.", "Check the name and its permissions.") from error
    if len(data) > _LARGEST_TEXT:
        raise Failure(f"{path} is larger than 1 MB, which a typed file never is.", "Check that it is the right file.")
    return data


def read_description(path: Path) -> dict[str, Value]:
    data = _read_small_file(path)
    refuse_binary(path.name, data)
    return parse_description(data)


def write_report(subject: Assessment | Fleet, path: Path, options: ReportOptions) -> OutputNotes:
    """As Markdown or as a PDF, by the name's ending."""
    if path.suffix.lower() == ".md":
        from pgcaliper.export.markdown import render_markdown

        return write_document(path, render_markdown(subject, options).encode())
    from pgcaliper.export.pdf import render_pdf

    rendered = render_pdf(subject, options)
    return (*rendered.warnings, *write_document(path, rendered.pdf))


def write_plan(
    subject: Assessment | Fleet, folder: Path, tell: Callable[[str], object] = lambda _note: None
) -> list[Path]:
    """The runbook and its scripts."""
    from pgcaliper.export.runbook import fleet_files, server_files

    if isinstance(subject, Fleet):
        texts = fleet_files(subject)
    elif subject.advice:
        texts = server_files(subject)
    else:
        raise Failure("This assessment holds no advice.", "Inspect or describe a server first.")
    for note in write_plan_folder(texts, folder):
        tell(note)
    return [folder / name for name in texts]
