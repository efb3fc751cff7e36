"""A platform is one record, and no other code knows its name."""

import re
import sys

import pytest
from msgspec import json

from pgcaliper.assets import resource
from pgcaliper.interpret.platform import platform
from pgcaliper.model.platforms import PLATFORMS
from tests.export.program_words import PACKAGE, strings_in
from tests.support.advice import advised, described, finding
from tests.support.command import UNTUNED, pgcaliper

# Adds the record before the rest of the program is imported, as if it were in model/platforms.py.
WITH_A_NEW_PLATFORM = """
from pgcaliper.model.platforms import PLATFORMS, Platform

PLATFORMS["nimbus"] = Platform(
    key="nimbus",
    name="Nimbus Postgres",
    proofs=({"setting nimbus.*"},),
    hints=("role nimbus_admin",),
    shares={"shared_buffers": (0, 1 / 32)},
    parameters_in="the Nimbus console",
    pooler="Nimbus Pool",
)
from pgcaliper.collect.manifest import QUERIES
from pgcaliper.cli.main import main

markers = next(query.text for query in QUERIES if query.name == "markers")
assert "'nimbus.*'" in markers and "'nimbus_admin'" in markers
main()
"""


def test_a_new_record_is_described_recognised_advised_and_written_out(tmp_path):
    def run(*arguments):
        return pgcaliper(*arguments, command=[sys.executable, "-c", WITH_A_NEW_PLATFORM], cwd=tmp_path).stdout

    (tmp_path / "server.toml").write_text(UNTUNED.replace("[server]", '[server]\nplatform = "nimbus"'))
    run("assess", "--describe", "server.toml", "-o", "work.pgcal", "--report", "report.md")
    run("plan", "work.pgcal", "-o", "plan")
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "Nimbus Postgres" in report
    assert "Set these in the Nimbus console." in report
    assert "First try the provider's own pooler: Nimbus Pool." in report
    parameters = "".join(file.read_text() for file in (tmp_path / "plan").rglob("*parameters.txt"))
    assert "shared_buffers = 262144  # 2GB" in parameters

    (tmp_path / "ticket.txt").write_text("shared_buffers = '1GB'\nwork_mem = '4MB'\nnimbus.region = 'north'\n")
    assert json.decode(run("assess", "--from", "ticket.txt", "--json"))["facts"]["server.platform"]["value"] == "nimbus"


# The markers of a real server, and whether the OS caches its data files.
SERVERS = {
    "self-managed": ([], True),
    "patroni": (["file patroni"], True),
    "cloudnative-pg": (["setting cnpg.*"], True),
    "rds": (["setting rds.*", "role rds_superuser"], True),
    "aurora": (["setting rds.*", "role rds_superuser", "function aurora_version"], False),
    "cloud-sql": (["setting cloudsql.*"], True),
    "alloydb": (["setting cloudsql.*", "setting alloydb.*"], False),
    "azure": (["setting azure.*"], True),
    "supabase": (["role supabase_admin"], True),
    "neon": (["setting neon.*"], False),
    "managed": (["setting aiven.*"], True),
}


@pytest.mark.parametrize("key", PLATFORMS)
def test_each_platform_is_recognised_and_has_an_os_cache_or_none(key):
    markers, has_os_cache = SERVERS[key]
    assert platform({"markers": json.encode(markers).decode()}).value == key
    facts = described(platform=key, work_mem="4MB", maintenance_work_mem="64MB")
    assert ("for the OS cache" in finding(advised(facts), "memory-budget").seen) == has_os_cache


def test_no_platform_is_named_outside_its_record():
    """Prose may mention Patroni and CloudNativePG, which have code of their own. It may not mention a service."""
    names = {name for each in PLATFORMS.values() for name in (each.key, each.name, *each.markers)}
    services = [each for each in PLATFORMS.values() if each.managed and each.key != "managed"]
    words = "|".join(each.key.replace("-", ".?") for each in services)
    mention = re.compile(rf"(?<![a-z])({words})", re.IGNORECASE)
    # The name of a command, and of a pooler whose metrics a finding lists.
    products = re.compile("supabase postgres-config|RDS Proxy")

    scripts = [*resource("sql").rglob("*.sql"), *resource("shell").glob("*.sh")]
    texts = [(file, file.read_text(encoding="utf-8")) for file in scripts]
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "model" / "platforms.py"}:
        texts += [(file, text) for text in strings_in(file.read_text(encoding="utf-8"))]
    found = [(file.name, text) for file, text in texts if text in names or mention.search(products.sub("", text))]
    assert found == [], "Give Platform a field for this, in model/platforms.py"
