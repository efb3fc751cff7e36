"""What is sized differently because a server is a standby."""

import pytest
from msgspec.structs import replace

from pgcaliper.advise.cluster.node import Node
from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import with_current_advice
from pgcaliper.workflows.fleet import fleet_of
from tests.advise.test_cluster import node, standby
from tests.support.advice import advised, described
from tests.support.forecasts import forecast_of


@pytest.mark.parametrize(("is_standby", "planned"), [(False, "100"), (True, None)])
def test_a_pooler_lowers_max_connections_on_a_primary_only(is_standby, planned):
    facts = described(
        {"server.standby": is_standby}, connections=800, active=20, max_connections=1000, pooling_safe=True
    )
    plan = advised(facts).plan
    assert plan.pooler
    assert plan.settings.get("max_connections") == planned


@pytest.mark.parametrize(("own", "planned"), [("100", "200"), ("200", None), ("500", None)])
def test_a_standbys_max_connections_rises_to_its_primarys_and_is_not_lowered(own, planned):
    fleet = fleet_of([node("a"), standby("b", {"settings.max_connections": own})])
    assert fleet.servers[1].advice.plan.settings.get("max_connections") == planned


def test_after_a_failover_less_memory_means_more_disk_reads():
    forecast = forecast_of("16GB", "100GB", data="100GB", os_cache="44GB", disk_share=0.5)
    primary = Node(0, node("a"), node("a").facts, forecast)
    promoted = [
        Node.of(1, standby("b", {"host.memory.total": memory * GB})).after_failover(primary) for memory in (32, 64, 96)
    ]
    assert [each.more_memory_than(primary) for each in promoted] == [-32 * GB, 0, 32 * GB]
    smaller, same, larger = (each.forecast.calibration for each in promoted)
    assert smaller.os_cache < same.os_cache < larger.os_cache
    assert smaller.disk_share > same.disk_share > larger.disk_share


@pytest.mark.parametrize(("ram", "slower"), [(32, True), (64, False), (128, False)])
def test_only_a_standby_with_less_memory_is_forecast_to_be_slower_after_a_failover(ram, slower):
    forecast = forecast_of("16GB", "100GB", data="100GB", os_cache="44GB", disk_share=0.5)
    primary = with_current_advice(replace(node("a"), forecast=forecast))
    fleet = fleet_of([primary, standby("b", {"host.memory.total": ram * GB})])

    assert ("times the database time" in repr(fleet.clusters[0])) is slower
