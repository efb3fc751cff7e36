"""Manifests, parameter groups, pg_gather and PgBouncer's console, as text."""

import gzip
import textwrap

import pytest

from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB, Unit
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.importing import open_readings, with_sources
from tests.support.advice import finding
from tests.support.tickets import RAM, cautions, pasted, sample

CONTAINER = {"host.memory.limit": 6 * GB, "host.cpu.limit": 1.5, "host.memory.dev_shm": GB}
EXPECTED = {
    "compose": CONTAINER | {"server.version": "16"},
    "helm": CONTAINER | {"server.version": "16.4"},
    "statefulset": CONTAINER | {"server.version": "16"},
    "cloudnative-pg": CONTAINER | {"server.platform": "cloudnative-pg", "server.standbys": 1},
    "zalando": {"host.memory.limit": 6 * GB, "server.platform": "patroni", "server.version": "16"},
    "patroni": {"server.platform": "patroni"},
    "terraform": {"server.platform": "rds", "server.version": "16"},
    "aws-cli": {"server.platform": "rds", "settings.work_mem": "4MB"},
    "gather": {"server.data_size": 5 * GB, "server.connections.total": 2, "server.connections.active": 1},
}
WRAPPINGS = {
    "alone": lambda text: text,
    "fenced": lambda text: f"Hello, here it is:\n```yaml\n{text}```\nNote: it is slow: very.\nThanks\n",
    "quoted": lambda text: "".join(f"> {line}\r\n" for line in f"$ cat file\n{text}$ exit".splitlines()),
    "indented": lambda text: f"Our file:\n\n{textwrap.indent(text, '    ')}\nAny idea?\n",
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("name", EXPECTED)
def test_settings_and_limits_are_read_and_no_secret_is_kept(name, wrapping):
    assessment = pasted(WRAPPINGS[wrapping](sample(name)))
    expected = EXPECTED[name] | {"settings.shared_buffers": "1536MB", "settings.max_connections": "90"}
    assert {key: assessment.facts[key].value for key in expected} == expected
    assert not assessment.snapshot.unresolved
    assert "hunter2" not in repr(assessment)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (
            "The pod has\n\n    resources:\n      limits:\n        memory: 2Gi\n      requests:\n        memory: 1Gi\n",
            2 * GB,
        ),
        ("spec:\n  ...\n  resources:\n    limits: {memory: 2G}\n", 2 * 10**9),
        ("primary:\n  name: {{ .Release.Name }}-x\n  resources:\n    limits:\n      memory: 2Gi\n", 2 * GB),
        ("  db:\n    image: postgres\n    mem_limit: 2048m\n", 2 * GB),
        (
            "Containers:\n  pg:\n    Image:  postgres:17\n    Limits:\n      memory:  2Gi\n",
            2 * GB,
        ),
        ("    Limits:\n      cpu:     2\n      memory:  2Gi\n    Requests:\n      memory:  1Gi\n", 2 * GB),
        ("docker run -d \\\n  -m 2g --shm-size=256m \\\n  postgres:17 -c work_mem=8MB\n", 2 * GB),
        ("$ cat /sys/fs/cgroup/memory.max\n2147483648\n", 2 * GB),
    ],
    ids=range(8),
)
def test_a_limit_in_a_fragment_bounds_the_advice(text, limit):
    assessment = pasted(f"{text}\nshared_buffers = 128MB\n{RAM}")
    assert assessment.facts.integer("host.memory.limit") == limit
    assert assessment.advice.budgets.now.memory == limit


@pytest.mark.parametrize(
    "text",
    [
        "aws rds modify-db-parameter-group --parameters 'ParameterName=work_mem,ParameterValue=8192'",
        "Parameters:\n- ParameterName: work_mem\n  ParameterValue: '8192'\n",
        '[{"ParameterName": "work_mem", "ParameterValue": "8192"}, {"ParameterName": "jit"',
        "||  AllowedValues | ParameterName | ParameterValue | Source ||\n||  64-2147483647 | work_mem | 8192 | user ||",
        "PARAMETERS\t64-2147483647\timmediate\tdynamic\tinteger\tSorts, hashes\tTrue\twork_mem\t8192\tuser",
        'module "db" {\n  family = "postgres17"\n  parameters = [\n    { name = "work_mem", value = 8192 },\n  ]\n}',
        'parameter {\n  name = "work_mem"\n  value = "8192"\n',
        'database_flags {\n  name = "work_mem"\n  value = "8192"\n}',
    ],
    ids=range(8),
)
def test_other_forms_of_a_parameter_group(text):
    assert pasted(text).facts.setting("work_mem") == "8MB"


@pytest.mark.parametrize(
    ("name", "old", "new", "key"),
    [
        ("compose", "memory: 6g", "memory: '${LIMIT}'", "host.memory.limit"),
        ("compose", "=1536MB", "=${BUFFERS}", "settings.shared_buffers"),
        ("helm", "= 1536MB", "= {{ .Values.buffers }}", "settings.shared_buffers"),
        ("terraform", "196608", "var.buffers", "settings.shared_buffers"),
        ("aws-cli", '"196608"', '"{DBInstanceClassMemory/20000}"', "settings.shared_buffers"),
        ("zalando", '      shared_buffers: "1536MB"\n', "", "settings.shared_buffers"),
        ("cloudnative-pg", "memory: 6Gi", "memory: 6GB of it", "host.memory.limit"),
    ],
)
def test_a_placeholder_or_a_formula_is_unknown(name, old, new, key):
    assessment = pasted(sample(name).replace(old, new) + RAM)
    assert assessment.facts.unresolved(key)
    assert key.removeprefix("settings.") in cautions(assessment)
    assert "shared_buffers" not in assessment.advice.plan.settings


def test_a_tag_is_not_run(tmp_path):
    tag = f'!!python/object/apply:os.mkdir ["{(tmp_path / "made").as_posix()}"]'
    assessment = pasted(sample("cloudnative-pg").replace("1536MB", tag))
    assert not (tmp_path / "made").exists()
    assert assessment.facts.unresolved("settings.shared_buffers")
    assert assessment.facts.setting("max_connections") == "90"


def test_two_servers_are_asked_about():
    second = "  reports:\n    image: postgres:16\n    mem_limit: 20g\n"
    assessment = pasted(sample("compose") + second)
    (question,) = open_readings(assessment)
    assert {name: facts["host.memory.limit"] for name, facts in question.readings.items()} == {
        "main": 6 * GB,
        "reports": 20 * GB,
    }
    assert assessment.facts.unresolved("host.memory.limit")


def test_compose_without_shm_size_has_dockers_default():
    assert pasted("services:\n  db:\n    image: postgres:17\n").facts.integer("host.memory.dev_shm") == 64 * MB


def test_a_large_packed_gather_is_read_without_its_tables(tmp_path):
    tables = "COPY pg_get_rel FROM stdin;\n" + f"{'1234567 ' * 120}\n" * 10_000 + "\\.\n"
    (tmp_path / "out.tsv.gz").write_bytes(gzip.compress((sample("gather") + tables).encode(), 1))
    assert with_sources(new_assessment(), [tmp_path / "out.tsv.gz"], Task()).facts.setting("max_connections") == "90"


POOLS = {
    "aligned": " database | user | cl_active | cl_waiting | sv_active | maxwait | pool_mode\n---+---\n"
    " pgbouncer | pgbouncer | 1 | 0 | 0 | 0 | statement\n app | web | 30 | 55 | 8 | 4 | transaction\n(2 rows)\n",
    "csv": "database,user,cl_active,cl_waiting,sv_active,maxwait,pool_mode\napp,web,30,55,8,4,transaction\n",
    "expanded": "-[ RECORD 1 ]---\ndatabase | app\nuser | web\ncl_active | 30\ncl_waiting | 55\nsv_active | 8\n"
    "maxwait | 4\n",
}
CONFIGS = {
    "none": "",
    "file": "[databases]\n* = host=db password=hunter2\n[pgbouncer]\npool_mode = transaction\ndefault_pool_size = 8\n",
    "console": "key | value | changeable\ndefault_pool_size | 8 | yes\nauth_query | hunter2 | yes\n",
    "fragment": "* `pool_mode = transaction`\n* `default_pool_size = 8`\n",
}


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("form", POOLS)
def test_a_queue_in_show_pools_is_flagged(form, config):
    assessment = pasted(f"{POOLS[form]}\n{CONFIGS[config]}")
    facts = assessment.facts
    assert (facts.integer("pooler.clients_waiting"), facts.number("pooler.longest_wait")) == (55, 4)
    assert finding(assessment.advice, "pooling").severity.needs_action
    assert (facts.pooler and facts.pooler.pools[0].size) == (8 if CONFIGS[config] else None)
    assert "hunter2" not in repr(assessment)


def test_show_stats_gives_the_mean_wait():
    text = "database | total_xact_count | total_wait_time\napp | 1000 | 2500000\npgbouncer | 9000 | 0\n"
    assert pasted(text).facts.number("pooler.mean_wait", Unit.MILLISECONDS) == 2.5


def test_a_charts_camel_case_names_are_read():
    assert pasted("postgresqlConfiguration:\n  sharedBuffers: 512MB").facts.setting("shared_buffers") == "512MB"
