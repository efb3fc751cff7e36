"""The report as a PDF, typeset by Typst. All text reaches the template as JSON, so none of it can act as markup."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

import msgspec
from msgspec import Struct

from pgcaliper.assets import FONT_FAMILY, resource
from pgcaliper.export.attachments import is_short
from pgcaliper.export.brief.summary import REST_IN_FULL_REPORT
from pgcaliper.export.compose import Draft, ReportSubject
from pgcaliper.export.document import Block, Charts, Document, Paragraph, Steps
from pgcaliper.export.fonts import fonts_for
from pgcaliper.export.plotting import plot
from pgcaliper.export.prose import printable
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Severity
from pgcaliper.model.report import DEFAULT_ACCENT, ReportOptions
from pgcaliper.model.units import MB, human_size

if TYPE_CHECKING:
    from typst import Compiler, Fonts

MAX_LOGO_BYTES = 2 * MB
BRIEF_PAGES = 4
"""Without the cover."""
_LEAST_SCALE = 0.94
"""A chapter of the brief is set this much smaller before anything is cut from it."""
_MIN_CONTRAST = 4.5


class Rendered(Struct, frozen=True):
    pdf: bytes
    warnings: tuple[str, ...] = ()


class _BriefLayout(Struct, frozen=True):
    pages: int
    """When measuring, this is exact only as far as needed to tell whether the brief fits."""
    heights: tuple[float, ...]
    """Of each chapter at the least scale, in pages."""


def render_pdf(subject: ReportSubject, options: ReportOptions) -> Rendered:
    compiler, warnings = _typeset(subject, options)
    return Rendered(cast(bytes, compiler.compile(format="pdf")), warnings)


def render_pages(subject: ReportSubject, options: ReportOptions, ppi: float) -> list[bytes]:
    """Each page as a PNG image."""
    compiler, _ = _typeset(subject, options)
    pages = compiler.compile(format="png", ppi=ppi)
    return [pages] if isinstance(pages, bytes) else pages or []


def read_logo(path: Path) -> bytes:
    """An image that the report is known to be able to print."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > MAX_LOGO_BYTES):
            raise Failure(f"{path} is not an image of up to {human_size(MAX_LOGO_BYTES)}.", "Choose a smaller file.")
        logo = path.read_bytes()
    except OSError as error:
        raise Failure(f"{path} could not be read: {str(error.strerror).lower()}.", "Choose another file.") from error
    if not _is_image(logo):
        raise Failure(f"{path} is not an image that can be printed.", "Choose a PNG, JPEG or SVG file.")
    return logo


def _typeset(subject: ReportSubject, options: ReportOptions) -> tuple["Compiler", tuple[str, ...]]:
    import typst

    draft, (branding, problems) = Draft(subject, options), _branding(options)
    folder, limits = resource("report"), {"least-scale": str(_LEAST_SCALE), "brief-pages": str(BRIEF_PAGES)}

    @functools.cache
    def fonts(characters: frozenset[str]) -> tuple["Fonts", tuple[str, ...]]:
        # A drawn logo may hold text in any of the machine's fonts.
        return fonts_for("".join(characters), system=b"<text" in options.branding.logo)

    def typeset(report: Document, mode: Literal["measure", "print", "squeezed"]) -> tuple["Compiler", tuple[str, ...]]:
        data = msgspec.json.encode(_for_template(report)).decode()
        found, missing = fonts(frozenset(each for each in set(data) if not each.isascii()))
        inputs = branding | limits | {"report": data, "mode": mode}
        return typst.Compiler(str(folder / "report.typ"), str(folder), found, sys_inputs=inputs), missing

    squeezed = _shorten_to_fit(draft, lambda brief: typeset(brief, "measure")[0])
    report = draft.document()
    compiler, missing_fonts = typeset(report, "squeezed" if squeezed else "print")
    _layout(compiler)
    if options.brief and report.brief and Paragraph(REST_IN_FULL_REPORT, quiet=True) in report.brief[0].blocks:
        problems.append("Your summary is too long for the brief, which has only its start. The full report has it all.")
    return compiler, (*problems, *missing_fonts)


def _shorten_to_fit(draft: Draft, typeset: Callable[[Document], "Compiler"]) -> bool:
    """Cuts the brief until it fits its pages. True if it still does not, so that each chapter must shrink to one."""
    while True:
        layout = _layout(typeset(draft.document(complete=False)))
        # The first chapter has one page. The others may run on from one page to the next.
        shortened = any(height > 1 for height in layout.heights[:1]) and draft.shorten(0)
        if layout.pages > BRIEF_PAGES:
            later = sorted(range(1, len(layout.heights)), key=lambda index: -layout.heights[index])
            shortened |= any(map(draft.shorten, later))
        if not shortened:
            return layout.pages > BRIEF_PAGES


def _layout(compiler: "Compiler") -> _BriefLayout:
    try:
        return msgspec.json.decode(compiler.query("<brief>", field="value", one=True), type=_BriefLayout)
    except RuntimeError as error:
        raise Failure(f"The PDF could not be typeset: {error}.", "Export the report as Markdown instead.") from error


def _branding(options: ReportOptions) -> tuple[dict[str, str], list[str]]:
    """The template's inputs, and what could not be used."""
    logo, accent, problems = options.branding.logo, options.branding.accent, []
    if logo and not _is_image(logo):
        logo = b""
        problems.append("The logo is not an image that can be printed, and was left out.")
    if not re.fullmatch("#[0-9a-fA-F]{6}", accent):
        problems.append(f"The accent colour {accent!r} is not of the form {DEFAULT_ACCENT}, which was used instead.")
        accent = DEFAULT_ACCENT
    inputs = {
        "words": msgspec.json.encode({severity: severity.word for severity in Severity}).decode(),
        "paper": {"a4": "a4", "letter": "us-letter"}[options.paper],
        "font": FONT_FAMILY,
        "accent": accent,
        "accent-ink": _legible(accent),
        "logo": str(list(logo)),
    }
    return inputs, problems


def _for_template(report: Document) -> object:
    data = msgspec.to_builtins(report)
    data["dated"] = {"year": report.dated.year, "month": report.dated.month, "day": report.dated.day}
    chapters = zip((*report.brief, *report.appendices), (*data["brief"], *data["appendices"]), strict=True)
    for chapter, entry in chapters:
        for block, fields in zip(chapter.blocks, entry["blocks"], strict=True):
            fields |= _laid_out(block)
    attachments = data.pop("attachments")
    return {"attachments": attachments, **{key: _printable(value) for key, value in data.items()}}


def _laid_out(block: Block) -> dict[str, object]:
    """The parts of a block that are worked out here rather than in the template."""
    if isinstance(block, Charts):
        return {"charts": msgspec.to_builtins([plot(chart) for chart in block.charts])}
    if isinstance(block, Steps):
        steps = (
            {"text": step.text, "code": step.code if is_short(step.code) else "", "file": step.file}
            for step in block.steps
        )
        return {"steps": list(steps)}
    return {}


def _printable(value: object) -> object:
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _is_image(data: bytes) -> bool:
    import typst

    proof = b"#image(bytes(json(bytes(sys.inputs.logo))), width: 1cm)"
    fonts, _ = fonts_for("")
    try:
        typst.Compiler(proof, resource("report"), fonts, sys_inputs={"logo": str(list(data))}).compile()
    except typst.TypstError:
        return False
    return True


def _legible(colour: str) -> str:
    """Darkened until it can be read as text on white paper, by WCAG's measure of contrast."""
    channels = [int(colour[start : start + 2], 16) / 255 for start in (1, 3, 5)]
    while 1.05 / (_luminance(channels) + 0.05) < _MIN_CONTRAST:
        channels = [0.95 * channel for channel in channels]
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in channels)


def _luminance(channels: list[float]) -> float:
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])
