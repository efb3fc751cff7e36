import re
import subprocess

import pytest
from msgspec.structs import replace

from pgcaliper.export import fonts
from pgcaliper.export.pdf import read_logo, render_pages, render_pdf
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.report import Branding, ReportOptions, Section
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.vocabulary import TERMS
from tests.support.assessments import CROWDED, HEALTHY, IDENTITY, complete, described, empty
from tests.support.needs import program
from tests.support.pdfs import pages_of, reader_of, text_of

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30"><rect width="90" height="30"/></svg>'
HOSTILE = "#panic() <b>x</b> $y$"


def pdf_of(assessment, **options):
    return render_pdf(assessment, ReportOptions(**options)).pdf


def words_of(pdf):
    """Each page's words, with their left, top, right and bottom edges in points."""
    run = subprocess.run([program("pdftotext"), "-bbox", "-", "-"], input=pdf, capture_output=True, check=True)
    word = re.compile(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<')
    pages = run.stdout.decode().split("<page ")[1:]
    return [[(*map(float, found[:4]), found[4]) for found in word.findall(page)] for page in pages]


@pytest.fixture(scope="module")
def report():
    return pdf_of(complete(), branding=Branding(author="Database practice", firm="Example Consulting"))


def test_the_full_report_is_the_brief_followed_by_appendices(report):
    branding = Branding(author="Database practice", firm="Example Consulting")
    brief, full = pages_of(pdf_of(complete(), branding=branding, brief=True)), pages_of(report)
    for name in "Quillfeather Bank Ltd", IDENTITY.host, "ledger", "Database practice, Example Consulting":
        assert name in " ".join(full[0].split())
    assert [page.partition(" Page ")[0].split() for page in brief] == [
        page.partition(" Page ")[0].split() for page in full[: len(brief)]
    ]
    assert "Appendices" in full[len(brief)]


def test_bookmarks_and_contents_lead_to_their_chapters(report):
    reader, pages = reader_of(report), pages_of(report)
    chapters = [item for item in reader.outline if not isinstance(item, list) and item.title != "Appendices"]
    contents = next(page for page in pages if "Appendices" in page)
    assert len(chapters) >= len(Section) - 1
    for item in chapters:
        label, title = item.title.split(maxsplit=1)
        number = reader.get_destination_page_number(item)
        assert title in pages[number]
        assert bool(re.search(rf"{label} +{title} +{number + 1}\n", contents)) == label.isalpha()


def test_charts_are_drawn_without_pictures(report):
    text = text_of(report)
    for title in "Memory at the expected peak", "The ceiling on page tables", "Transactions", "Knee: 16":
        assert title in text
    assert not [image for page in reader_of(report).pages for image in page.images]


def test_says_what_the_consultant_decided(report):
    text = text_of(report)
    assert "Overridden with shared_buffers = 12GB. Agreed with the owner of ledger." in text
    assert "The consultant's own finding Backups of ledger are never restored" in text
    assert "Ask dba@quillfeather.example first." in text
    assert text.index("Dismissed by the consultant") < text.index("moves osprey to new disks")


def test_weighs_the_lab_and_the_baseline(report):
    text = text_of(report)
    assert "The load was synthetic, and did not run on the server's own hardware." in text
    assert "4GB 1,200 +20% (+15% to +25%) Faster" in text
    assert "Cached reads −10.0% (−15% to −5.0%) Slower" in text
    assert "The probes ran from different places." in text


def test_shows_no_raw_key_or_byte_count(report):
    text = text_of(report)
    assert [key for key in TERMS if key in text] == []
    assert not re.search(r"\d{9}|\d(,\d{3}){3}", text)


@pytest.mark.parametrize(("paper", "width"), [("a4", 595), ("letter", 612)])
@pytest.mark.parametrize("make", [complete, lambda: described(CROWDED), lambda: described(HEALTHY)])
def test_no_page_ends_in_a_heading(make, paper, width):
    pdf = pdf_of(make(), paper=paper)
    box = reader_of(pdf).pages[0].mediabox
    assert round(box.width) == width
    for page in words_of(pdf)[1:]:
        _, top, _, bottom, _ = max((word for word in page if word[3] < box.height - 55), key=lambda word: word[3])
        assert bottom - top < 15


def test_a_healthy_server_gets_a_short_report():
    pdf = pdf_of(described(HEALTHY))
    assert len(pages_of(pdf)) <= 6
    assert "Runbook" not in text_of(pdf)


def test_long_text_stays_inside_the_margins():
    long = "W" * 63
    own = tuple(
        Finding(code=f"own-{n}", severity=Severity.CRITICAL, title=f"{long} " * 3, action="Do this now. " * 400)
        for n in range(25)
    )
    identity = Identity(host=f"{long}.{long}.example", database=long, role=long)
    assessment = replace(complete(), client=f"{long} {long}", identity=identity, own_findings=own[:3], notes=long * 5)
    pdf = pdf_of(assessment, branding=Branding(firm=long * 2, confidentiality="Secret. " * 40))
    assert [word for page in words_of(pdf) for word in page if word[2] > 595 - 55] == []
    assert "Downtime" in pages_of(pdf)[1]
    crowded = pdf_of(replace(assessment, own_findings=tuple(replace(each, action="") for each in own)))
    assert "Sources" in "".join(pages_of(crowded)[3:8])


def test_names_are_printed_just_as_they_are():
    assessment = replace(complete(), client=HOSTILE, identity=Identity(host="база-δεδομένων", database=HOSTILE))
    rendered = render_pdf(replace(assessment, notes='*a* _b_ `c` "d" -- @e \\ // f\x1b'), ReportOptions())
    assert f"Database {HOSTILE}" in text_of(rendered.pdf)
    assert "база-δεδομένων" in text_of(rendered.pdf)
    assert '*a* _b_ `c` "d" -- @e \\ // f\\x1b' in text_of(rendered.pdf)
    assert reader_of(rendered.pdf).metadata.title.endswith(HOSTILE)
    assert rendered.warnings == ()


def test_a_missing_font_is_named(monkeypatch):
    load = fonts._load
    monkeypatch.setattr(fonts, "_load", lambda system: load(system=False))
    warnings = render_pdf(replace(empty(), client="販売 ไทย"), ReportOptions()).warnings
    assert [re.search("Install (.*?),", warning)[1] for warning in warnings] == ["Noto Sans Thai", "Noto Sans CJK"]
    assert "売 and 販" in warnings[1]


def test_only_the_chosen_sections_are_printed():
    text = text_of(pdf_of(complete(), sections=frozenset({Section.LAB, Section.SOURCES})))
    assert "A Lab results" in text
    assert "B Sources" in text
    assert "Runbook" not in text
    assert len(pages_of(pdf_of(complete(), sections=frozenset()))) == 1


def test_branding_changes_the_cover():
    def cover(**branding):
        return render_pages(empty(), ReportOptions(branding=Branding(**branding)), 20)[0]

    covers = {cover(), cover(logo=LOGO), cover(logo=cover()), cover(accent="#FFEE00")}
    assert len(covers) == 4
    assert all(each.startswith(b"\x89PNG") for each in covers)


def test_bad_branding_is_left_out_with_a_warning():
    rendered = render_pdf(empty(), ReportOptions(branding=Branding(logo=b"\x89PNG\r\n\x1a\ncut", accent="blue")))
    assert [warning.split()[1] for warning in rendered.warnings] == ["logo", "accent"]
    assert "not been assessed yet" in text_of(rendered.pdf)


def test_a_logo_is_checked_when_it_is_chosen(tmp_path):
    path = tmp_path / "logo"
    path.write_bytes(LOGO)
    assert read_logo(path) == LOGO
    for content, words in (b"hello", "not an image that can be printed"), (bytes(3 * 2**20), "up to 2 MB"):
        path.write_bytes(content)
        with pytest.raises(Failure, match=words):
            read_logo(path)
