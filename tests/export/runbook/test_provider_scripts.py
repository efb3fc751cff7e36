"""The scripts for CloudNativePG and Supabase, run against stand-ins for their command-line tools."""

import json
import sys

import pytest

from pgcaliper.export.runbook import plan_files
from pgcaliper.model.snapshot import Identity
from pgcaliper.workflows.plan_folder import write_plan_folder
from tests.support import provider_clis
from tests.support.advice import advised, described
from tests.support.runbooks import sh

POD = {"ram": "64GB", "platform": "cloudnative-pg", "shared_buffers": "128MB"}


class Provider:
    def __init__(self, folder, program, facts, state):
        self.folder, self.file = folder, folder / "state.json"
        self.file.write_text(json.dumps(state))
        (folder / program).write_text(f'#!/bin/sh\nexec {sys.executable} -IS {provider_clis.__file__} {program} "$@"\n')
        (folder / program).chmod(0o755)
        write_plan_folder(plan_files(facts, advised(facts).plan, Identity()), folder / "plan")

    def run(self, name, status=0, **variables):
        script = max(self.folder.glob(f"plan/**/{name}"), key=lambda path: len(path.parts))
        own = {"PATH": str(self.folder), "STATE": str(self.file), "CLUSTER": "shop", "PROJECT": "shop"}
        return sh(f"sh {script}", status, **own | variables)

    @property
    def state(self):
        return json.loads(self.file.read_text())


def cluster(resources=None, **extra):
    status = {"phase": "Cluster in healthy state", "currentPrimary": "shop-1", "instanceNames": ["shop-1"]}
    spec = {"postgresql": {"parameters": {"shared_buffers": "128MB", "jit": "off"}}}
    return {
        "metadata": {"uid": "1"},
        "status": status,
        "spec": spec | ({"resources": resources} if resources else {}),
    } | extra


@pytest.mark.parametrize(
    ("resources", "request_after"),
    [
        ({"requests": {"memory": "48Gi"}}, "48Gi"),
        ({"requests": {"memory": "2G"}}, "16384Mi"),
        ({"limits": {"memory": "48Gi"}}, None),
        (None, "16384Mi"),
    ],
)
def test_a_pods_memory_request_never_falls_and_rolling_back_is_exact(tmp_path, resources, request_after):
    provider = Provider(tmp_path, "kubectl", described(**POD), cluster(resources))
    provider.run("configure.sh")
    spec = provider.state["spec"]
    assert spec["postgresql"]["parameters"]["shared_buffers"] == "16GB"
    assert spec["resources"]["requests"]["hugepages-2Mi"] == spec["resources"]["limits"]["hugepages-2Mi"]
    assert spec["resources"]["requests"].get("memory") == request_after
    assert '"memory"' not in (tmp_path / "plan/RUNBOOK.md").read_text()
    provider.run("unconfigure.sh")
    assert provider.state == cluster(resources)


@pytest.mark.parametrize(
    ("state", "says"),
    [
        (cluster(webhook="denied"), "does not accept"),
        (cluster(status={"phase": "Failing over"}), "not healthy"),
        (cluster(), "was patched back, and is healthy"),
    ],
)
def test_a_cluster_that_cannot_take_the_patch_is_left_as_it_was(tmp_path, state, says):
    provider = Provider(tmp_path, "kubectl", described(**POD), state)
    assert says in provider.run("configure.sh", 1, FAILS_WITH="effective_cache_size", PATIENCE="0")
    assert provider.state == state


@pytest.mark.parametrize("overrides", [{}, {"max_wal_size": "2GB", "max_connections": 200}])
def test_supabases_overrides_are_checked_and_restored_exactly(tmp_path, overrides):
    facts = described({"workload.wal_per_second": 50 * 2**20}, platform="supabase", max_wal_size="2GB")
    provider = Provider(tmp_path, "supabase", facts, overrides)
    assert "no record" in provider.run("unconfigure.sh", 1)
    provider.run("configure.sh")
    assert provider.state == overrides | {"max_wal_size": advised(facts).plan.settings["max_wal_size"]}
    assert "another project" in provider.run("unconfigure.sh", 1, PROJECT="other")
    provider.run("unconfigure.sh")
    assert provider.state == overrides
    assert "were put back" in provider.run("configure.sh", 1, STORES="2GB")
    assert provider.state == overrides


def test_rolling_back_keeps_a_value_that_somebody_else_has_set(tmp_path):
    for name in "kubectl", "supabase":
        (tmp_path / name).mkdir()
    busy = described({"workload.wal_per_second": 50 * 2**20}, platform="supabase", max_wal_size="2GB")
    for provider, setting in [
        (Provider(tmp_path / "kubectl", "kubectl", described(**POD), cluster()), "shared_buffers"),
        (Provider(tmp_path / "supabase", "supabase", busy, {}), "max_wal_size"),
    ]:
        provider.run("configure.sh")
        state = provider.state
        (state["spec"]["postgresql"]["parameters"] if "spec" in state else state)[setting] = "777MB"
        provider.file.write_text(json.dumps(state))
        assert f"{setting} set to 777MB" in provider.run("unconfigure.sh", 1)
        assert provider.state == state
