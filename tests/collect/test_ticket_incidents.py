"""Tickets about an incident: what is read from their sentences, and whether the advice names the cause."""

import pytest

from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import with_pin
from pgcaliper.workflows.importing import open_readings
from tests.support.advice import finding
from tests.support.tickets import RAM, cautions, pasted

KILLED = "LOG:  server process (PID 77) was terminated by signal 9: Killed\n"


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("We are on PG 15.2, 8 vCPU / 32 GB, no swap. Twice this month:", 32),
        ("It stalls at night. 24GB VM, 6 cores, postgres 16.", 24),
        ("PostgreSQL 17 does not come up any more (Debian 12, 48GB RAM)", 48),
        ("The machine has 96 GB RAM and 24 cores, few clients connect. What now?", None),
        ("The machine has 96 GB RAM and 24 cores, never a problem so far. Is that right?", 96),
        ("Keycloak (2 cores, 4GB RAM) cannot log in", None),
        ("Postgres is fine. The app is small. 4 cores, 8GB RAM, slow anyway", None),
        ("The database is 40 GB, 8 cores", None),
        ("2 vCPU, 80 GB", None),
        ("We should get something larger, 16 cores, 64GB RAM", None),
        ("4GB RAM, for the JVM", None),
        ("shared_buffers is 4GB, 4 cores", None),
        ("Disk usage keeps growing (PG 16, 4 vCPU, 24 GB RAM)", 24),
        ("Postgres 16 is using 24 GB RAM, 4 cores", None),
    ],
)
def test_hardware_is_read_from_a_plain_clause_about_this_server(text, memory):
    assert pasted(f"{text}\nwork_mem = 8MB").facts.integer("host.memory.total") == (memory and memory * GB)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("Aurora PostgreSQL 16 on db.r7g.4xlarge", (16, 128)),
        ("RDS, db.m6i.large", (2, 8)),
        ("RDS, db.t4g.small", (2, 2)),
        ("Cloud SQL, tier db-custom-6-24576", (6, 24)),
        ("Azure flexible server, Standard_E8ds_v5", (8, 64)),
        ("RDS, db.r4.large", None),
        ("RDS, db.r6g.large with a db.r6g.xlarge", None),
        ("RDS. Support named db.r6g.4xlarge, and today is r6g.large", None),
        ("RDS 15, db.t3.medium, default parameter group", (2, 4)),
        ("We use RDS. Would db.r6g.xlarge do?", None),
    ],
)
def test_an_instance_class_gives_its_size_or_is_listed(text, size):
    assessment = pasted(text + "\nwork_mem = 8MB")
    read = assessment.facts.integer("host.cpu.count"), assessment.facts.integer("host.memory.total")
    assert read == ((size[0], size[1] * GB) if size else (None, None))
    assert ("Not read: the instance class" in cautions(assessment)) == (size is None)


@pytest.mark.parametrize(
    ("text", "connections"),
    [
        ("Typically 300-350 connections. Is that many?", 350),
        ("We see about 1,200 connections, nearly all idle.", 1200),
        ("Usually 80 connections, but it spikes at noon.", None),
        ("We have around 20 connections per pod.", None),
        ("We have about 500 connections allowed.", None),
        ("It goes to 100-400 connections", None),
    ],
)
def test_the_usual_connections_stand_for_the_peak_or_are_listed(text, connections):
    assessment = pasted(f"{text}\n{RAM}")
    assert assessment.facts.integer("server.connections.total") == connections
    assert ("Not read" in cautions(assessment)) == (connections is None)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[09:14] ops: max_connections is 250", "250"),
        ("max_connections=250, the rest is default", "250"),
        ("The console shows max_connections = 250. Why are we refused?", "250"),
        ("max_connections = 250. What do you think?", None),
    ],
)
def test_a_setting_is_read_through_chat_and_before_a_question_about_something_else(text, value):
    assert pasted(text).facts.setting("max_connections") == value


def test_refused_memory_at_the_commit_limit_is_put_down_to_strict_overcommit():
    meminfo = f"{RAM}SwapTotal: 0 kB\nCommitted_AS: 33400000 kB\n"
    sysctls = "vm.overcommit_memory = 2\n$ cat /proc/sys/vm/overcommit_ratio\n50\n"
    advice = pasted(f"ERROR:  out of memory\n{sysctls}{meminfo}shared_buffers = 16GB").advice
    assert advice.findings[0].action.startswith("Strict overcommit is the likely cause")
    assert advice.plan.sysctl["vm.overcommit_ratio"] == 80


@pytest.mark.parametrize(
    "text",
    [
        "Somebody set vm.overcommit_memory to 2, I think",
        "Proposed:\nvm.overcommit_memory = 2",
        "vm.overcommit_memory = 0\nvm.overcommit_memory = 2",
    ],
)
def test_a_kernel_setting_in_doubt_is_listed(text):
    assessment = pasted(f"{text}\n\n{RAM}")
    assert not assessment.facts.known("host.vm.overcommit_memory")
    assert "Not read: vm.overcommit_memory" in cautions(assessment)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("$ systemctl cat postgresql@17-main\n[Service]\nMemoryMax=6G", 6 * GB),
        ("● patroni.service\n      Tasks: 14\n     Memory: 3.1G (max: 6.0G available: 2.8G)", 6 * GB),
        ("● patroni.service\n      Tasks: 14\n     Memory: 3.1G (peak: 4.0G swap max: 1.0G)", None),
        ("● patroni.service\n      Tasks: 14\n     Memory: 3.1G", None),
        ("$ systemctl cat nginx\n[Service]\nMemoryMax=6G", None),
    ],
)
def test_a_units_limit_is_read_and_its_use_is_not_taken_for_the_ram(text, limit):
    facts = pasted(f"{text}\nshared_buffers = 8GB").facts
    assert (facts.integer("host.memory.limit"), facts.integer("host.memory.total")) == (limit, None)


def test_a_server_on_windows_gets_no_advice_for_linux():
    advice = pasted("PostgreSQL 16 on Windows Server 2022, 64 GB RAM, 8 cores.\nshared_buffers = 128MB").advice
    assert "shared_buffers" in advice.plan.settings
    assert not advice.plan.sysctl


@pytest.mark.parametrize(
    ("text", "code", "step"),
    [
        ("FATAL:  recovery aborted because of insufficient parameter settings", "safeguards", "at least that value"),
        ("FATAL: (EMAXCONNSESSION) max clients reached in session mode", "pooling", "transaction mode"),
        ("ERROR:  temporary file size exceeds temp_file_limit (1024kB)", "working-memory", "raise temp_file_limit"),
        ("LOG:  checkpoints are occurring too frequently (7 seconds apart)", "checkpoints", "max_wal_size"),
    ],
)
def test_the_error_that_was_sent_leads_the_findings(text, code, step):
    first = pasted(f"{text}\nshared_buffers = 16GB\n{RAM}").findings[0]
    assert first.code == code
    assert step in first.action


def test_an_unknown_error_in_a_drivers_message_is_listed():
    assert "does not know, on line 1" in cautions(pasted(f"DriverError: FATAL: tenant is suspended\n{RAM}"))


@pytest.mark.parametrize(
    ("settings", "lowered"),
    [
        ("work_mem = 512MB\nmax_connections = 500", {"work_mem"}),
        ("maintenance_work_mem = 8GB\nautovacuum_max_workers = 8", {"maintenance_work_mem"}),
        ("maintenance_work_mem = 8GB\nautovacuum_max_workers = 8\nautovacuum_work_mem = 1GB", set()),
        ("work_mem = 16MB\nmax_connections = 500", set()),
    ],
)
def test_after_a_kill_the_setting_that_can_explain_it_is_named_and_lowered(settings, lowered):
    text = f"PostgreSQL 17\nshared_buffers = 16GB\n{settings}\n{RAM}"
    advice = pasted(KILLED + text).advice
    names = {"work_mem", "maintenance_work_mem"}
    assert names & advice.plan.settings.keys() == lowered
    assert {name for name in names if f"Lower {name} to" in advice.findings[0].action} == lowered
    assert not names & pasted(text).advice.plan.settings.keys()


def test_after_a_kill_a_large_work_mem_is_named_without_a_budget():
    assert "Suspect work_mem first" in pasted(f"{KILLED}work_mem = 1GB").findings[0].action


@pytest.mark.parametrize(("available", "severity"), [(1_000_000, "critical"), (20_000_000, "warning")])
def test_a_pool_that_the_server_does_not_use_is_named_with_its_size(available, severity):
    pool = "HugePages_Total: 15360\nHugePages_Free: 15360\nHugePages_Rsvd: 0\nHugepagesize: 2048 kB\n"
    advice = pasted(f"{RAM}MemAvailable: {available} kB\n{pool}shared_buffers = 16GB\nhuge_pages = off").advice
    found = finding(advice, "huge-pages")
    assert (found.severity, found.title.partition(" of ")[0]) == (severity, "30 GB")
    assert found.action.startswith("Shrink the pool to")


def test_without_the_ram_a_pool_that_is_slightly_short_is_not_abandoned():
    pool = "HugePages_Total: 4096\nHugePages_Free: 4096\nHugePages_Rsvd: 0\nHugepagesize: 2048 kB\n"
    failed = "FATAL:  could not map anonymous shared memory: Cannot allocate memory\n"
    advice = pasted(f"{failed}{pool}shared_buffers = 8GB\nhuge_pages = on").advice
    assert finding(advice, "huge-pages").severity == "critical"
    assert "huge_pages" not in advice.plan.settings


def test_no_restart_is_planned_for_page_tables_on_a_guess_at_the_connections():
    text = "MemTotal: 16777216 kB\nshared_buffers = 4GB\n"
    advice = pasted(text).advice
    assert [finding(advice, code).severity for code in ("page-tables", "huge-pages")] == ["unknown", "unknown"]
    assert not advice.plan.sysctl
    assert pasted(text + "About 90 connections at peak").advice.plan.sysctl


@pytest.mark.parametrize(
    "other",
    [
        "An article recommends its own setup:\n\n> We have 512 GB RAM.\n> max_connections = 900",
        "This is what the web server says:\nMemTotal: 4000000 kB\nmax_connections = 900",
        "Staging (4 GB RAM):\nmax_connections = 900",
        "[mysqld]\nmax_connections = 900",
        "Our my.cnf had\n\nmax_connections = 900",
        "Figures from the vendor's quote:\n\nRAM: 512 GB\nmax_connections = 900",
        "me@web-2:~$ cat /proc/meminfo\nMemTotal: 4000000 kB\nmax_connections = 900",
    ],
)
def test_a_passage_about_something_else_is_listed_and_not_used(other):
    beside = pasted(f"Production:\nRAM: 32 GB\nmax_connections = 150\n\n{other}")
    assert (beside.facts.integer("host.memory.total"), beside.facts.setting("max_connections")) == (32 * GB, "150")
    assert "another machine or program" in cautions(beside)
    assert pasted(f"{other}\n\nIn prod,\nwork_mem = 8MB").facts.unresolved("settings.max_connections")


@pytest.mark.parametrize(
    "heading",
    [
        "Staging:",
        "We copied these from a blog:",
        "Same on staging and prod:",
        "Tuned after a blog post:",
        "# As on the old server:",
        "me@app-db1:~$ free",
    ],
)
def test_a_heading_that_may_be_about_this_server_hides_nothing(heading):
    assert pasted(f"{heading}\nmax_connections = 900").facts.setting("max_connections") == "900"


def test_two_sentences_with_different_ram_are_asked_about():
    assessment = pasted("Our server has 128 GB RAM.\n\nThe database server has 16 GB RAM.\nshared_buffers = 1GB")
    assert [list(each.readings) for each in open_readings(assessment)] == [["128 GB", "16 GB"]]
    assert "shared_buffers" not in assessment.advice.plan.settings


@pytest.mark.parametrize(
    ("text", "current"),
    [
        ("We used to get too many clients already, before the pooler.", False),
        ("Last year we got FATAL: sorry, too many clients already, and it is back.", True),
        ("Since last year we get too many clients already.", True),
    ],
)
def test_an_error_of_the_past_is_no_outage_and_the_hardware_beside_an_error_is_read(text, current):
    assessment = pasted(f"PostgreSQL 16, 8 cores, 32 GB RAM. {text}")
    assert (finding(assessment.advice, "pooling").severity == "critical") == current
    assert assessment.facts.integer("host.memory.total") == 32 * GB


@pytest.mark.parametrize(("available", "offered"), [(50_000_000, True), (2_000_000, False)])
def test_a_higher_limit_is_offered_where_the_host_has_room(available, offered):
    unit = "$ systemctl cat postgresql\nMemoryMax=8G\n"
    advice = pasted(f"{unit}{RAM}MemAvailable: {available} kB\nshared_buffers = 16GB").advice
    assert ("raise the memory limit from 8 GB" in finding(advice, "memory-budget").action) == offered


def test_each_size_of_a_machine_is_offered_as_the_ram():
    assessment = pasted("The old one had 96 GB RAM, and we moved to a VM with 12 GB and 2 cores.\nwork_mem = 8MB")
    assert [list(each.readings) for each in open_readings(assessment)] == [["96 GB", "12 GB"]]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("RAM: 64 GB\nshared_buffers = 1GB", "was read from a description"),
        ("MemTotal: 4000000 kB\nshared_buffers = 16GB", "may be another machine's RAM"),
        (f"{RAM}shared_buffers = 1GB", ""),
    ],
)
def test_a_plan_that_rests_on_doubtful_ram_says_so(text, warning):
    assert [warning in each for each in pasted(text).advice.plan.warnings if "RAM" in each] == [True] * bool(warning)


@pytest.mark.parametrize(
    "text",
    ["We put max_connections up to 700, in vain.", "I haven't applied these, are they safe?\n\nshared_buffers = 8GB"],
)
def test_settings_that_are_only_asked_about_leave_shared_buffers_unknown(text):
    assert pasted(f"{text}\n{RAM}").facts.unresolved("settings.shared_buffers")


@pytest.mark.parametrize("ram", [RAM, ""])
@pytest.mark.parametrize("name", ["work_mem", "maintenance_work_mem"])
def test_a_setting_that_is_only_pinned_lower_is_not_blamed_for_a_kill(name, ram):
    assessment = with_pin(pasted(f"{KILLED}shared_buffers = 16GB\n{name} = 64MB\n{ram}"), name, "32MB")
    assert f"Lower {name}" not in finding(assessment.advice, "memory-budget").action
