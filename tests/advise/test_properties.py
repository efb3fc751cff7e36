"""What must hold for any server, from 512 MB to 4 TB and from 1 to 10,000 connections."""

import os
import re
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from pgcaliper.advise.checks import CHECKS
from pgcaliper.advise.limits import limits_exceeded
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.memory import choose_sizes
from pgcaliper.export.runbook import plan_files
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.findings import Decision
from pgcaliper.model.plan import Disruption
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import GB, MB, TB, Unit, parse_size, show_size
from pgcaliper.model.vocabulary import TERMS
from tests.support.advice import advised, after, described, final_buffers, prose
from tests.support.needs import examples

EXAMPLES = examples(int(os.environ.get("PGCALIPER_TEST_EXAMPLES", "300")))
VERSIONS = ["9.3.25", "9.4.26", "9.6.24", "10.23", "12.20", "13.9", "14.5", "15.8", "16.4", "17.5", "18.1"]


def spread(random, low, high):
    return round(low * (high / low) ** random.random())


def random_server(random):
    def sometimes(value, chance=0.2):
        return value if random.random() < chance else None

    def megabytes(size):
        return show_size(max(round(size / MB), 1) * MB)

    ram = spread(random, 512 * MB, 4 * TB)
    connections = spread(random, 1, 10_000)
    buffers = random.choice([128 * MB, ram / 4, ram * random.random(), spread(random, 16 * MB, ram)])
    page = random.choice([2 * MB] * 6 + [512 * MB, GB])
    pool = sometimes(int(min(buffers * random.choice([0.3, 1, 1.1, 2]), ram * 0.9) // page), 0.3) or 0
    host = {
        "host.vm.overcommit_memory": sometimes(2),
        "host.memory.committed": sometimes(round(ram * 1.3 * random.random()), 0.5),
        "host.memory.dev_shm": sometimes(spread(random, 64 * MB, ram), 0.4),
        "host.huge_pages.limit_on_reservation": sometimes(True),
        "server.private_memory": sometimes(spread(random, MB, ram)),
        "workload.wal_per_second": sometimes(spread(random, 1, 500 * MB)),
        "host.storage.free": sometimes(spread(random, GB, 10 * TB), 0.5),
    }
    return described(
        ram=megabytes(ram),
        limit=sometimes(megabytes(spread(random, 512 * MB, ram)), 0.15),
        cpus=spread(random, 1, 256),
        dedicated=sometimes(False, 0.1),
        storage=random.choice([None, "hdd", "ssd", "nvme", "network"]),
        system=sometimes(random.choice(["windows", "bsd"]), 0.08),
        page=show_size(page),
        pool=pool,
        pool_limit=sometimes(random.choice(["0", "1GB", "64GB", megabytes(buffers)]), 0.12),
        version=random.choice(VERSIONS),
        platform=sometimes(random.choice(sorted(PLATFORMS))),
        standbys=sometimes(2),
        data=sometimes(megabytes(ram * spread(random, 1, 2000) / 100), 0.9),
        kind=random.choice([None, "oltp", "mixed", "read-mostly", "olap"]),
        connections=connections,
        active=spread(random, 1, connections),
        churn=sometimes(spread(random, 1, 500)),
        page_tables=sometimes(megabytes(min(connections * buffers / 512, ram / 2) * random.random()), 0.4),
        pooling_safe=sometimes(random.random() < 0.8, 0.3),
        no_pooler=sometimes(True),
        no_huge_pages=sometimes(True),
        no_restart=sometimes(True, 0.1),
        shared_buffers=megabytes(buffers),
        max_connections=connections + random.choice([5, 100, 1000]),
        work_mem=sometimes(megabytes(spread(random, MB, GB)), 0.4),
        maintenance_work_mem=sometimes(megabytes(spread(random, 16 * MB, 2000 * MB)), 0.4),
        effective_cache_size=None,
        huge_pages=sometimes(random.choice(["on", "off"]), 0.3),
        shared_memory_type=sometimes("sysv", 0.05),
        seen={key: value for key, value in host.items() if value is not None},
    )


servers = st.sampled_from(range(EXAMPLES)).map(Random).map(random_server)
many = settings(max_examples=EXAMPLES)


@many
@given(servers)
def test_assessing_again_proposes_nothing(facts):
    first = advised(facts)
    again = advised(after(facts, first))
    assert again.plan.changes == ()
    awaits_confirmation = None if facts.flag("workload.transaction_pooling_safe") else first.plan.pooler
    assert not again.plan.pooler or again.plan.pooler.outline == awaits_confirmation.outline


@many
@given(servers)
def test_the_plan_fits_or_says_that_nothing_can_and_no_stage_makes_things_worse(facts):
    advice = advised(facts)
    budgets = advice.budgets
    assert budgets.planned.fits or any("fits" in warning for warning in advice.plan.warnings)
    overrun = max(budgets.now.needed - budgets.now.memory, 0)
    for stage in advice.plan.stages:
        assert stage.peak.needed - stage.peak.memory <= overrun, stage.name
    staged = [change for stage in advice.plan.stages for change in stage.changes]
    assert sorted(staged, key=str) == sorted(advice.plan.changes, key=str)


@many
@given(servers)
def test_the_plan_obeys_the_constraints_the_version_and_the_platform(facts):
    advice = advised(facts)
    plan = advice.plan
    pages = plan.sysctl.get("vm.nr_hugepages", 0)
    if facts.flag("constraints.no_pooler"):
        assert plan.pooler is None
    if facts.flag("constraints.no_restart"):
        assert plan.disruption in (Disruption.NONE, Disruption.RELOAD)
    if facts.flag("constraints.no_huge_pages"):
        assert pages <= facts.integer("host.huge_pages.total")
        assert plan.settings.get("huge_pages", "off") == "off"
    if facts.platform.managed or facts.text("host.os") != "linux":
        assert not plan.sysctl
        assert "huge_pages" not in plan.settings
    if "max_connections" in plan.settings:
        assert facts.flag("workload.transaction_pooling_safe")
    if plan.settings.get("huge_pages") == "on":
        pool = (pages or facts.integer("host.huge_pages.total")) * facts.integer("host.huge_pages.size")
        assert pool >= 1.02 * final_buffers(facts, advice)
    for name, value in plan.settings.items():
        assert SETTINGS[name].default(facts.major_version) is not None
        assert SETTINGS[name].normalise(value) == value


@many
@given(servers)
def test_no_increase_passes_a_limit(facts):
    sizing = choose_sizes(Server(facts))
    assert limits_exceeded(sizing.ledger, sizing.planned) == []

    # The same again from the plan and the facts alone, in case the advisor's own idea of a limit is wrong.
    advice = advised(facts)
    plan, planned = advice.plan, advice.budgets.planned
    sizes = {name: parse_size(value) for name, value in plan.settings.items() if SETTINGS[name].kind == "size"}
    raised = {name: size for name, size in sizes.items() if size > facts.setting_size(name)}
    if raised.keys() & {"shared_buffers", "work_mem", "maintenance_work_mem"}:
        assert planned.needed <= 0.95 * planned.memory
    if facts.known("host.memory.dev_shm") and facts.major_version >= 11 and facts.text("host.os") == "linux":
        assert max(raised.get("work_mem", 0), raised.get("maintenance_work_mem", 0)) < facts.number(
            "host.memory.dev_shm"
        )
    if "shared_buffers" in raised and facts.integer("host.vm.overcommit_memory") == 2 and not plan.huge_page_memory:
        growth = raised["shared_buffers"] - facts.setting_size("shared_buffers")
        assert (facts.integer("host.memory.committed") or 0) + growth < facts.integer("host.memory.total")
    if "max_wal_size" in raised:
        assert raised["max_wal_size"] <= (facts.integer("host.storage.free") or 32 * GB) / 4
    if facts.setting("shared_memory_type") == "sysv" and facts.major_version >= 12:
        assert plan.settings.get("huge_pages", "off") == "off"
    provider = facts.platform
    assert all(map(provider.takes, plan.settings))
    for name, size in sizes.items():
        low, high = provider.ranges.get(name, (0, size))
        least, most = provider.shares.get(name, (0, size))
        assert max(low, least * planned.memory * 0.99) <= size <= min(high, most * planned.memory), name


@settings(max_examples=EXAMPLES // 2)
@given(servers, st.sets(st.sampled_from([check.code for check in CHECKS]), min_size=1, max_size=6))
def test_no_change_outlives_the_dismissal_of_its_finding(facts, codes):
    advice = advised(facts, decisions={code: Decision("dismiss") for code in codes})
    assert not codes & {change.finding for change in advice.plan.changes}
    assert advice.budgets.planned.fits or advice.plan.warnings


@settings(max_examples=EXAMPLES // 2)
@given(servers)
def test_every_finding_is_complete_and_reads_as_prose(facts):
    advice = advised(facts)
    assert sorted(each.code for each in advice.findings) == sorted(check.code for check in CHECKS)
    for each in advice.findings:
        assert not re.search(r"\bNone\b|\d{8}|\b(host|server|workload|probe)\.[a-z]|\.\.|\{", prose(each)), each
        if each.severity.needs_action:
            assert all([each.seen, each.meaning, each.action, each.confidence_reason, each.sources]), each
        assert all(key in TERMS or key.startswith("settings.") for key in each.asks_for)
    assert "RUNBOOK.md" in plan_files(facts, advice.plan, Identity())


def any_value(random, term):
    if term.choices:
        return random.choice(list(term.choices))
    if term.unit is Unit.TEXT:
        return random.choice(["always", "none", "7.0.1", "9.3", "17.1", "é"])
    if term.unit in (Unit.FLAG, Unit.SHARE):
        return random.random() < 0.5 if term.unit is Unit.FLAG else random.random()
    return random.choice([0, 1, 2, spread(random, 1, 8 * TB if term.unit.in_bytes else 20_000)])


@many
@given(st.randoms(use_true_random=True))
def test_any_mixture_of_known_and_unknown_facts_gets_every_finding(random):
    known = random.random()
    values = {key: any_value(random, term) for key, term in TERMS.items() if random.random() < known}
    if random.random() < 0.9:
        values["settings.shared_buffers"] = random.choice(["128kB", "128MB", "64GB"])
    facts = Facts({key: measured(value, "a test") for key, value in values.items()})
    pins = {"shared_buffers": "2GB", "huge_pages": "on", "default_pool_size": "5", "max_connections": "10"}
    advice = advised(facts, pins={name: value for name, value in pins.items() if random.random() < 0.15})
    assert len(advice.findings) == len(CHECKS)
    assert "RUNBOOK.md" in plan_files(facts, advice.plan, Identity())
