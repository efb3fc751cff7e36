"""Settings and figures as people write them down, and what is asked about instead of guessed."""

import pytest

from pgcaliper.model.units import GB, KB, MB
from pgcaliper.workflows.assessing import with_entries
from pgcaliper.workflows.importing import open_readings
from tests.support.advice import advised, described, finding
from tests.support.command import pgcaliper
from tests.support.tickets import RAM, cautions, pasted

FREE_HEADING = "        total   used   free  shared  buff/cache  available\n"


@pytest.mark.parametrize(
    "text",
    [
        "- **shared_buffers**: 12GB\n- **work_mem**: `48MB`",
        "1. shared_buffers = 12GB (was 128MB)\n2. work_mem = 48 MB",
        "> > • shared\\_buffers = 12GB\n> > • _work_mem_ = 48MB",
        "We run with `shared_buffers = 12GB` and `work_mem = 48MB`.",
        "shared_buffers is set to 12GB, work_mem is 48MB",
        "shared_buffers=12GB, work_mem=48MB",
        '{"shared_buffers": "12GB", "work_mem": "48MB"}',
        "<li><code>shared_buffers = &#39;12GB&#39;</code></li>\n<li>work_mem&nbsp;= 48MB</li>",
        "* {{shared_buffers}} = {{12GB}}\n* *work_mem* = 48MB",
        "{code:title=postgresql.conf}\nshared_buffers = 12GB\nwork_mem = 48MB\n{code}",
        "||Parameter||Value||\n|*shared_buffers*|12GB|\n|{{work_mem}}|48MB|",
        "Setting | Value\n--- | ---\n**shared_buffers** | 12GB\n`work_mem` | ~~4MB~~ 48MB",
        "| Name | Default | Prod | Why |\n|:--|--:|--:|--|\n| shared_buffers | 128MB | 12GB | cache |\n"
        "| work_mem | 4MB | 48MB | sorts |",
        "| Setting | Current | Recommended |\n| shared_buffers | 12GB | 16GB |\n| work_mem | 48MB | 8MB |",
        "Parameter        Default   Current\nshared_buffers   128MB     12GB\nwork_mem         4MB       48MB",
        "Parameter\tDefault value\tOur value\n\nshared_buffers\t128MB\t12GB\n\nwork_mem\t4MB\t48MB",
        "| # | Parameter | Value (MB) |\n| 1 | shared_buffers | 12288 |\n| 2 | work_mem | 48 |",
        "shared_buffers;1.572.864;8kB\nwork_mem;49 152;kB",
        " shared_buffers | work_mem\n---------------+---------\n 12GB | 48MB\n(1 row)",
        "shared_buffers | 1572864 | 8kB | Resource Usage | 16 | 1073741823\nwork_mem | 49152 | kB | Memory | 64 | 4096",
        "-shared_buffers = 128MB\n+shared_buffers = 12GB\n+work_mem = 48MB\n-work_mem = 4MB",
        "postgres=# ALTER SYSTEM SET shared_buffers TO '12GB';\nalter system set work_mem='48MB';",
        "postgres  1  0.0  Ss  postgres -c shared_buffers=12GB --work-mem=48MB\nshared_buffers = 128MB",
        "Now:\nshared_buffers = 12GB\nwork_mem = 48MB\n\nProposed:\nshared_buffers = 20GB",
        "[pgbouncer]\npool_mode = session\nwork_mem = 48MB\nshared_buffers = 12GB",
    ],
)
def test_settings_are_read_through_markup(text):
    facts = pasted(text).facts
    assert (facts.setting("shared_buffers"), facts.setting("work_mem")) == ("12GB", "48MB")


@pytest.mark.parametrize(
    ("text", "name", "readings"),
    [
        ("max_connections = 1.200", "max_connections", {"1200", "1"}),
        ("name;setting;unit\nwork_mem;131.072;kB", "work_mem", {"128MB", "131kB"}),
        ("work_mem = 1,024MB", "work_mem", {"1GB", "1049kB"}),
        ("| Setting | db1 | db2 |\n| work_mem | 8MB | 32MB |", "work_mem", {"8MB", "32MB"}),
        ("work_mem | 4MB | 64MB", "work_mem", {"4MB", "64MB"}),
        ("We raised work_mem from 4MB to 64MB and back.", "work_mem", {"4MB", "64MB"}),
        ("work_mem: 4MB -> 64MB", "work_mem", {"4MB", "64MB"}),
        ("Should we try `work_mem = 1GB`?", "work_mem", {"1GB"}),
        ("SET work_mem = '1GB';", "work_mem", {"1GB"}),
        ("A blog recommends this:\n\n* work_mem = 1GB", "work_mem", {"1GB"}),
        ("pool:\n  max_connections: 20", "max_connections", {"20"}),
        ("work_mem = 8MB\nwork_mem is now 32MB", "work_mem", {"8MB", "32MB"}),
        ("work_mem|8MB\nwork_mem|32MB", "work_mem", {"8MB", "32MB"}),
    ],
)
def test_text_with_several_readings_is_asked_about(text, name, readings):
    assessment, key = pasted(text), f"settings.{name}"
    (question,) = open_readings(assessment)
    assert assessment.facts.unresolved(key)
    assert {facts[key] for facts in question.readings.values()} == readings
    answered = with_entries(assessment, next(iter(question.readings.values())))
    assert answered.facts.setting(name) in readings
    assert not open_readings(answered)


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("max_connections = 1,200", "max_connections", "1200"),
        ("random_page_cost = 1,1", "random_page_cost", "1.1"),
        ("random_page_cost = 1.100", "random_page_cost", "1.1"),
        ("shared_buffers = 1,5GB", "shared_buffers", "1536MB"),
        ("io_worker_idle_timeout = 60000", "io_worker_idle_timeout", "1min"),
    ],
)
def test_numbers_with_one_reading(text, name, value):
    assert pasted(text).facts.setting(name) == value


@pytest.mark.parametrize(
    "text",
    [
        "work_mem = 8MB\nwork_mem = ${SORT}",
        "| Setting | Default | Ours |\n| shared_buffers | 128MB | 1GB |\n| work_mem | 4MB | a lot |",
        "| Setting | Default | Recommended |\n| work_mem | 4MB | 64MB |",
        "postgres -c shared_buffers=1GB -c work_mem=$SORT",
        "shared_buffers = 1GB\nwork_meme = 64MB",
        "x" * 12_000 + " work_mem",
    ],
    ids=range(6),
)
def test_a_value_that_is_not_read_is_not_replaced_by_another(text):
    assert pasted(text).facts.unresolved("settings.work_mem")


def test_the_command_names_the_cause_and_a_description_settles_it(tmp_path):
    (tmp_path / "a.txt").write_text(f"max_connections = 1.200\n{RAM}")
    (tmp_path / "a.toml").write_text("settings.max_connections = 1200")
    said = " ".join(pgcaliper("assess", "--from", tmp_path / "a.txt").stderr.split())
    assert "on line 1 of a.txt, is 1.200: the separator could mark thousands or decimals" in said
    assert "--describe" in said
    settled = pgcaliper("assess", "--from", tmp_path / "a.txt", "--describe", tmp_path / "a.toml").stderr
    assert "Unknown" not in settled


@pytest.mark.parametrize(
    ("before", "total", "expected"),
    [
        ("Please send the output of `free -m`.\n", "32879616", 32879616 * KB),
        ("> can you run free -g\nHere:\n", "32108", 32108 * MB),
        ("$ free -m\n", "65759232", 65759232 * KB),
        ("$ free -m\n", "32.108", 32108 * MB),
        ("This is free -m:\n", "1982", 1982 * MB),
        ("$ free -g\n", "1982", 1982 * GB),
        ("Send free -m please\n", "2029568", None),
        ("", "1982", None),
    ],
)
def test_the_unit_of_free(before, total, expected):
    assessment = pasted(f"{before}{FREE_HEADING}Mem: {total} 100 100 0 100 900\n")
    assert assessment.facts.integer("host.memory.total") == expected
    assert len(open_readings(assessment)) == (expected is None)


@pytest.mark.parametrize(
    ("header", "total"),
    [
        ("KiB Mem : 16266412 total,  221200 free, 9000000 used, 7045212 buff/cache", 16266412 * KB),
        ("GiB Mem :     62,5 total,      1,0 free,    20,0 used,    41,5 buff/cache", 62.5 * GB),
        ("Mem:   8174352k total,  8000000k used,   174352k free,   120000k buffers", 8174352 * KB),
        ("KiB Mem : 26385676+total,  2212000 free, 9000000 used", None),
    ],
)
def test_the_header_of_top(header, total):
    assessment = pasted(
        f"top - 10:00:00 up 3 days\n{header}\nKiB Swap: 2048 total, 1024 free, 1024 used. 4096 avail Mem"
    )
    assert assessment.facts.integer("host.memory.total") == total
    assert ("Not read" in cautions(assessment)) == (total is None)
    assert assessment.facts.integer("host.memory.available") == (total and 4 * MB)


@pytest.mark.parametrize(
    ("flags", "pcid"),
    [
        ("fpu vme de pse tsc msr pae mce cx8 ap>", None),
        ("fpu vme de pse tsc msr pae mce cx8 api$", None),
        ("fpu vme de pse tsc msr pae mce cx8 apic sep", None),
        ("fpu vme de pse tsc sse4_2 hypervisor lahf_lm", False),
        ("fpu vme pcid sse4_2 hypervisor invpcid rdse>", True),
    ],
)
def test_flags_that_are_cut_short_prove_no_absence(flags, pcid):
    assert pasted(f"Architecture: x86_64\nCPU(s): 4\nFlags: {flags}\n").facts.flag("host.cpu.pcid") is pcid


def test_a_newer_version_says_so_and_its_unknown_settings_are_listed():
    assessment = pasted(" name | setting\n server_version | 21.1\n io_max_workers | 8\n buffer_pool_count | 4\n")
    assert "knows no such setting: buffer_pool_count." in cautions(assessment)
    assert "newer than any version" in finding(assessment.advice, "end-of-life").title
    assert "newer" not in finding(advised(described(version="18.1")), "end-of-life").title


@pytest.mark.parametrize(("platform", "buffers"), [("rds", "16GB"), ("aurora", "44207MB"), ("cloud-sql", None)])
def test_a_managed_service_has_its_providers_defaults_or_unknown_ones(platform, buffers):
    text = f'host.memory.total = "64GB"\nserver.platform = "{platform}"\nserver.data_size = "1TB"\n'
    assessment = pasted(text)
    assert assessment.facts.setting("shared_buffers") == buffers
    assert assessment.facts.setting("max_wal_size") is None
    assert not {"shared_buffers", "max_wal_size"} & assessment.advice.plan.settings.keys()
    assert not finding(assessment.advice, "shared-buffers").severity.needs_action


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("Postgres 14 crashed again at night.", "14"),
        ("Should we move to PostgreSQL 17?", None),
        ("PG 13 was fine, PG 15 is slow.", None),
    ],
)
def test_a_version_in_passing_is_read_unless_it_may_be_another(text, version):
    assert pasted(f"{text}\n{RAM}").facts.text("server.version") == version


def test_shared_buffers_has_no_default_where_settings_are_only_mentioned():
    mentioned = pasted("PostgreSQL 16, 8 vCPU, 32 GB RAM, max_connections = 250")
    assert not mentioned.facts.known("settings.shared_buffers")
    assert "shared_buffers" not in mentioned.advice.plan.settings
    assert pasted(f"max_connections = 250\nwork_mem = 8MB\n{RAM}").facts.setting("shared_buffers") == "128MB"


def test_a_safeguard_whose_name_is_one_word_is_read_or_listed():
    patroni = pasted("loop_wait: 10\nttl: 30\npostgresql:\n  parameters:\n    fsync: off\n    work_mem: 8MB\n")
    assert patroni.facts.setting("fsync") == "off"
    assert "Not read: autovacuum" in cautions(pasted(f"Last year we disabled autovacuum.\n{RAM}"))


def test_a_container_that_was_killed_has_its_oversized_cache_cut():
    manifest = (
        "apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nspec:\n  postgresql:\n    parameters:\n"
        "      shared_buffers: 6GB\n  resources:\n    limits: {memory: 8Gi}\n\nReason: OOMKilled\n"
    )
    assert pasted(manifest).advice.plan.settings["shared_buffers"] == "2GB"
