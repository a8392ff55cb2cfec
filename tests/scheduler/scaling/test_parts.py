"""What is rented for slices and fractions."""

import pytest

from gpuaas.scheduler.policy import HOUR_S
from gpuaas.scheduler.scaling.memory import Memory
from gpuaas.scheduler.scaling.model import Listing, Market, Rental, ScalingPolicy
from gpuaas.scheduler.scaling.planning import scale
from tests.rigs.cluster import GPU, Cluster, card_node, fraction, mig, quota


def on_demand(gpus=1):
    return Listing(f"east-{gpus}", GPU, gpus, "east", spot=False, micros_per_hour=3_000_000 * gpus, boot_s=300)


def scaled(cluster, *rentals):
    cluster.settle()
    waits = {name: cluster.plan.wait_of(each) for name, each in cluster.snapshot.waiting.items()}
    return scale(cluster.snapshot, waits, Market([on_demand()], rentals), Memory(), cluster.now, ScalingPolicy())


@pytest.mark.parametrize(("trusted", "nodes"), [(False, 2), (True, 1)])
def test_fractions_that_may_share_a_card_share_a_new_node(trusted, nodes):
    cluster = Cluster([], trusted=trusted)
    for tenant in "aabb":
        cluster.submit(tenant, part=fraction(250))
    assert len(scaled(cluster).orders) == nodes


@pytest.mark.parametrize(("milli", "housed"), [(600, 4), (250, 16)])
def test_no_more_cards_are_rented_than_the_limit_lets_a_tenant_close(milli, housed):
    cluster = Cluster([], a=quota(limit=4))
    for _ in range(20):
        cluster.submit("a", part=fraction(milli))
    orders = scaled(cluster).orders
    assert (len(orders), sum(len(each.for_requests) for each in orders)) == (4, housed)


def test_fractions_count_on_the_node_that_is_booting_for_them():
    cluster = Cluster([])
    jobs = [cluster.submit("a", part=fraction(250)) for _ in range(4)]
    scaling = scaled(cluster, Rental("r", on_demand(), 0))
    assert (scaling.orders, scaling.releases, scaling.awaited) == ([], [], dict.fromkeys(jobs, "r"))


def test_nothing_is_rented_for_a_slice():
    cluster = Cluster([card_node("n", 1, mig=1)])
    cluster.submit("a", part=mig("7g")), cluster.submit("a", part=mig("1g"))
    assert (scaled(cluster).orders, len(cluster.snapshot.waiting)) == ([], 1)


@pytest.mark.parametrize(("tenant", "vacates"), [("a", ["r"]), ("b", [])])
def test_a_rented_node_is_emptied_only_if_its_fractions_fit_the_free_card_together(tenant, vacates):
    cluster = Cluster([card_node("own", 1), card_node("rented", 2, rented=True, micros_per_hour=6_000_000)])
    cluster.teach("a", 10 * HOUR_S), cluster.teach("b", 10 * HOUR_S)
    cluster.submit("a", lasts_s=60)
    cluster.settle()
    for each in ("a", tenant):
        cluster.submit(each, part=fraction(500), resumable=True)
    cluster.pass_time(HOUR_S)
    assert scaled(cluster, Rental("r", on_demand(2), 0, node="rented")).vacates == vacates
