"""Ranks the findings by what they do about the bottleneck."""

from collections.abc import Iterable

from msgspec.structs import replace

from pgcaliper.advise.checks import CHECKS
from pgcaliper.advise.checks.bottleneck_wording import cause_name
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.diagnosis import Diagnosis
from pgcaliper.model.findings import CheckCode, Finding, Severity

NEGLIGIBLE_SHARE = 0.1

_AT_MOST_SAVES = {
    CheckCode.SHARED_BUFFERS: (WaitClass.READS, WaitClass.WRITES),
    CheckCode.STORAGE_CLASS: (WaitClass.READS, WaitClass.CPU),
    CheckCode.CACHE_ESTIMATE: (WaitClass.READS, WaitClass.CPU),
    CheckCode.MITIGATION_COST: (WaitClass.READS, WaitClass.CPU),
    CheckCode.WORKING_MEMORY: (WaitClass.SPILLS, WaitClass.CPU),
    CheckCode.CPU: (WaitClass.CPU,),
}
"""The checks that are about speed alone, each with the database time that it can affect."""


def ranked(findings: Iterable[Finding], sizing: Sizing, diagnosis: Diagnosis) -> tuple[Finding, ...]:
    """By severity; within it the verdict, then its remedies, then what the logs show, then the checks' own order."""
    logged = (check.code for check in CHECKS if check.has_pressing_evidence(sizing))
    first = (CheckCode.BOTTLENECK, *diagnosis.remedies, *logged)

    def priority(finding: Finding) -> tuple[int, int]:
        return finding.severity.rank, first.index(finding.code) if finding.code in first else len(first)

    return tuple(sorted((_in_proportion(finding, sizing, diagnosis) for finding in findings), key=priority))


def _frees_memory(finding: Finding, sizing: Sizing) -> bool:
    now, ideal = sizing.now, sizing.ideal
    if finding.code == CheckCode.WORKING_MEMORY:
        return ideal.work_mem < now.work_mem or ideal.maintenance_work_mem < now.maintenance_work_mem
    return finding.code == CheckCode.SHARED_BUFFERS and ideal.buffers <= now.buffers


def _in_proportion(finding: Finding, sizing: Sizing, diagnosis: Diagnosis) -> Finding:
    """Beside a bottleneck, a change is worth at most the share of time that it addresses."""
    profile = sizing.facts.profile
    if finding.severity is not Severity.WARNING or finding.code in diagnosis.remedies or not diagnosis.found:
        return finding
    if not profile or not profile.shares or finding.code not in _AT_MOST_SAVES:
        return finding
    if (
        _frees_memory(finding, sizing)
        or sum(map(profile.share, _AT_MOST_SAVES[CheckCode(finding.code)])) >= NEGLIGIBLE_SHARE
    ):
        return finding
    caveat = f"This will not relieve the bottleneck, {cause_name(diagnosis.bottleneck, profile)}, so it can wait."
    return replace(finding, severity=Severity.INFO, action=sentences(caveat, finding.action))
