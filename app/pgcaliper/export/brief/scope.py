"""The last page: the checks of the host, what was not checked, and how the server was assessed."""

from collections.abc import Iterator

from pgcaliper.export.answers import ANSWERED
from pgcaliper.export.brief.summary import TITLE_LENGTH
from pgcaliper.export.document import Block, Details, Heading, Outcome, Paragraph, Scorecard, details
from pgcaliper.export.prose import opening, sentence, shown
from pgcaliper.export.sections.scope import method
from pgcaliper.export.summary import summarise
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.findings import CheckCode, Severity
from pgcaliper.model.units import counted

_ALWAYS_SHOWN = (
    CheckCode.PTI_WITHOUT_PCID,
    CheckCode.MITIGATION_COST,
    CheckCode.MITIGATION_EXPOSURE,
    CheckCode.STORAGE_CLASS,
    CheckCode.SAFEGUARDS,
    CheckCode.END_OF_LIFE,
)
_HOST = {
    "CPU": {
        "host.cpu.model": "{}",
        "host.cpu.count": "logical CPUs: {}",
        "host.cpu.pcid": "PCID: {}",
        "host.cpu.invpcid": "INVPCID: {}",
        "host.pti": "page-table isolation (PTI): {}",
    },
    "Memory": {"host.memory.total": "{} of RAM", "host.memory.limit": "a limit of {}", "host.kernel": "kernel {}"},
    "Storage": {"host.storage.class": "{}", "host.storage.filesystem": "{}", "host.storage.free": "{} free"},
}
_LONGEST_PASSAGE = (900, 400, 400, 400, 300, 300)
"""For each number of cuts."""


def scope(assessment: Assessment, cuts: int) -> Iterator[Block]:
    host, checks = _host(assessment.facts), list(_checks(assessment, cuts))
    if host.items:
        yield Heading("The host", listed=False)
        yield host
    if checks:
        yield Heading("Other checks", listed=False)
        yield from checks
    yield Heading("Scope and method", listed=False)
    passages = (item for item in method(assessment).items if len(item.lines[0]) <= _LONGEST_PASSAGE[cuts])
    gaps = details(("Not checked", " ".join(summarise(assessment).unchecked)))
    yield Details((*passages, *gaps.items))


def _host(facts: Facts) -> Details:
    def described(forms: dict[str, str]) -> str:
        known = [key for key in forms if facts.known(key) and facts[key].origin is not Origin.ASSUMED]
        text = "; ".join(forms[key].format(shown(facts, key)) + _mark(facts, key) for key in known)
        return sentence(text[:1].upper() + text[1:])

    return details(*((label, described(forms)) for label, forms in _HOST.items()))


def _mark(facts: Facts, key: str) -> str:
    return " (inferred)" if facts[key].origin is Origin.INFERRED else ""


def _checks(assessment: Assessment, cuts: int) -> Iterator[Block]:
    """Those that the first page does not show."""
    findings = [
        each
        for each in assessment.findings
        if each.severity in (Severity.INFO, Severity.OK)
        and each.code not in (CheckCode.BOTTLENECK, *ANSWERED)
        and not assessment.dismissed(each)
    ]
    notable = [each for each in findings if each.code in _ALWAYS_SHOWN or each.severity is Severity.INFO][
        : 12 - 2 * cuts
    ]
    if notable:
        yield Scorecard(tuple(Outcome(each.severity, opening(each.title, TITLE_LENGTH)) for each in notable))
    rest = [each for each in findings if each not in notable]
    passed = sum(each.severity is Severity.OK for each in rest)
    counts = {
        ("other check passed", "other checks passed"): passed,
        ("more finding is for information", "more findings are for information"): len(rest) - passed,
        ("finding was dismissed by the consultant", "findings were dismissed by the consultant"): sum(
            map(assessment.dismissed, assessment.findings)
        ),
    }
    if sentences := [f"{counted(count, *forms)}." for forms, count in counts.items() if count]:
        yield Paragraph(f"{' '.join(sentences)} The full report has the details.", quiet=True)
