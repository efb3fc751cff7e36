"""The transactions that the lab's clients run."""

from dataclasses import dataclass, replace
from pathlib import Path

from pgcaliper.access.shell import Shell
from pgcaliper.access.tools import Tools
from pgcaliper.measure.lab.request import WORKLOADS
from pgcaliper.measure.pgbench import SELECT_ONLY, SIMPLE_UPDATE, TPC_B, Script
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.task import Task

ROWS_PER_SCALE = 100_000
SETUP_FILE = "setup.sql"
AGEING_NEEDS_PGBENCH = 13
OBSERVED = "observed"
OBSERVED_NEEDS_PGBENCH = 11

_USUAL_FOR = {"oltp": "simple-update", "mixed": "simple-update", "read-mostly": "select-only", "olap": "analytic"}
_BUILT_IN = {"select-only": SELECT_ONLY, "simple-update": SIMPLE_UPDATE, "tpc-b": TPC_B}
_PGBENCH_NAMES = {"tpc-b": "tpcb-like"}

_ANALYTIC = """\
SELECT bid, count(*), avg(abalance) FROM pgbench_accounts GROUP BY bid;
SELECT t.bid, sum(a.abalance + t.tbalance) FROM pgbench_accounts a JOIN pgbench_tellers t ON t.tid = a.aid % 10 + 1 \
WHERE a.aid BETWEEN :first AND :first + 99999 GROUP BY t.bid;
SELECT aid, filler FROM pgbench_accounts WHERE aid BETWEEN :first AND :first + 99999 ORDER BY md5(aid::text) \
OFFSET 99990;
"""

# A page table covers 256 blocks, so reading one block in a hundred fills in nearly all of them, as hours of
# ordinary work would. The rows must be read: finding a block in the buffers does not touch its page.
_AGEING = """\
\\if :aged = 0
SELECT sum(abalance) FROM pgbench_accounts TABLESAMPLE SYSTEM (1);
\\set aged 1
\\endif
"""


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    scripts: tuple[Script, ...]
    write_share: float
    setup: str = ""
    """SQL that makes the tables which the user's scripts need."""
    weights: tuple[int, ...] = ()
    """One for each script, where they do not run equally often."""
    warming_key: str = ""
    """SQL that picks an account as the scripts do, where they do not pick evenly."""

    @property
    def writes(self) -> bool:
        return self.write_share > 0

    @property
    def analytic(self) -> bool:
        return self.name == "analytic"

    @property
    def brief(self) -> bool:
        """Whether its transactions are known to take a moment."""
        return self.name in (*_BUILT_IN, OBSERVED)


def was_observed(facts: Facts) -> bool:
    return facts.known("workload.observed_seconds") and not facts.flag("workload.idle")


def wants_observed(asked: str | None, facts: Facts) -> bool:
    """Long scans are imitated better by the analytic workload."""
    if asked == OBSERVED and not was_observed(facts):
        raise Failure(
            "The observed workload needs an assessment in which the server was observed under load.",
            "Observe it at a busy time first, or choose another workload.",
        )
    return asked == OBSERVED or (asked is None and was_observed(facts) and facts.text("workload.kind") != "olap")


def choose_workload(asked: str | None, facts: Facts) -> Workload:
    name = asked or _USUAL_FOR.get(facts.text("workload.kind") or "", "select-only")
    titles = {choice.name: choice.title for choice in WORKLOADS}
    if name in _BUILT_IN:
        return Workload(name, titles[name], (_BUILT_IN[name],), write_share=name != "select-only")
    if name == "analytic":
        return Workload(name, titles[name], (Script(name, _ANALYTIC),), write_share=0)
    try:
        return _own_workload(Path(name).expanduser())
    except (OSError, ValueError, RuntimeError):
        raise Failure(
            f"{name!r} is neither a workload nor a script that can be read.",
            f"Choose one of {', '.join(titles)}, or give the path of a pgbench script.",
        ) from None


def _own_workload(path: Path) -> Workload:
    """Its name leaves out the file's, which may tell whose server this is."""
    path.stat()
    if not path.is_dir():
        return Workload("own-script", "Own script", (Script.read(path),), write_share=1)
    files = sorted(file for file in path.iterdir() if file.suffix == ".sql")
    scripts = tuple(Script.read(file) for file in files if file.name != SETUP_FILE)
    if not scripts:
        raise Failure(f"{path} holds no pgbench script.", "Put each script in a file whose name ends in .sql.")
    setup = Script.read(path / SETUP_FILE).text if path / SETUP_FILE in files else ""
    return Workload("own-scripts", "Own scripts", scripts, write_share=1, setup=setup)


def fitted(workload: Workload, scale: int, pgbench: Tools) -> Workload:
    """The analytic script picks its slice of the table in the words that this pgbench knows."""
    if not workload.analytic:
        return workload
    last = (scale - 1) * ROWS_PER_SCALE + 1
    pick = f"\\set first random(1, {last})\n" if pgbench.major >= 9.6 else f"\\setrandom first 1 {last}\n"
    return replace(workload, scripts=(Script(workload.name, pick + _ANALYTIC),))


def with_ageing(workload: Workload, shell: Shell, pgbench: Tools, task: Task) -> Workload:
    """Each connection starts by reading the data, so that its page tables match those of a long-lived one."""
    scripts = []
    for script in workload.scripts:
        text = script.text
        if not text:
            built_in = _PGBENCH_NAMES.get(script.name, script.name)
            text = shell.run([pgbench["pgbench"], f"--show-script={built_in}"], task).output
        scripts.append(Script(script.name, _AGEING + text))
    return replace(workload, scripts=tuple(scripts))
