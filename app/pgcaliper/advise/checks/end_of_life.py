"""Does this version still get fixes?"""

from datetime import date, timedelta
from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences, unknown_finding
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.settings import NEWEST_TESTED

CODE = CheckCode.END_OF_LIFE
EXPLANATION = "Each major version gets five years of fixes. After that, security holes and data-loss bugs stay open."
_finding = partial(Finding, code=CODE, meaning=EXPLANATION, confidence_reason="The project publishes these dates.")

NOTICE = timedelta(days=183)
_LAST_RELEASES = {
    9.0: date(2015, 10, 8),
    9.1: date(2016, 10, 27),
    9.2: date(2017, 11, 9),
    9.3: date(2018, 11, 8),
    9.4: date(2020, 2, 13),
    9.5: date(2021, 2, 11),
    9.6: date(2021, 11, 11),
}


def last_release(version: float) -> date:
    """From version 10 on, the second Thursday of November, five years after the first release."""
    if version < 10:
        return _LAST_RELEASES.get(version, _LAST_RELEASES[9.0])
    eighth = date(2012 + int(version), 11, 8)
    return eighth + timedelta(days=(3 - eighth.weekday()) % 7)


def examine(sizing: Sizing) -> Finding:
    server, version = sizing.server, sizing.facts.major_version
    if version is None:
        return unknown_finding(
            CODE, "PostgreSQL's version is unknown", "No version was seen.", "Enter it.", "server.version"
        )
    end = last_release(version)
    name, month = f"PostgreSQL {version:g}", f"{end:%B %Y}"
    seen = f"The server runs {sizing.facts.text('server.version')}."
    if version > NEWEST_TESTED and server.today <= end:
        return _finding(
            severity=Severity.INFO,
            title=f"{name} is newer than any version that pgcaliper was tested with",
            seen=f"{seen} The newest version tested is {NEWEST_TESTED}.",
            meaning="Its defaults and its use of memory may differ from those that the advice allows for.",
            action="Check each change against this version's release notes, or use a newer pgcaliper.",
            confidence_reason="The version was compared with those that the tests run.",
        )
    if server.today > end:
        return _finding(
            severity=Severity.WARNING,
            title=f"{name} has had no fixes since {month}",
            seen=seen,
            action=sentences(
                "Plan an upgrade to a supported version.",
                "The provider may offer paid extended support meanwhile." if server.managed else "",
            ),
            effect="Fixes resume" + (", and idle connections cost far less from version 14." if version < 14 else "."),
        )
    if server.today > end - NOTICE:
        title = f"Fixes for {name} end in {month}"
        return _finding(severity=Severity.INFO, title=title, seen=seen, action="Start planning the upgrade.")
    return _finding(
        severity=Severity.OK, title=f"{name} is supported until {month}", seen=seen, action="Nothing to do."
    )


CHECK = Check(
    CODE,
    "End of life",
    EXPLANATION,
    (
        "A warning once the version's last release is past, and information for the six months before it.",
        f"Information for a version after {NEWEST_TESTED}, the newest that pgcaliper was tested with.",
    ),
    (sources.VERSIONING,),
    examine,
)
