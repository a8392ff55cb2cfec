from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from gpuaas.scheduler.planning import Cause, plan
from gpuaas.scheduler.snapshot import Device, Node, Request, Shape, Snapshot, Tenant


def snapshot(sizes, tenants, wanted):
    nodes = [Node(f"n{n}", tuple(Device(f"n{n}.{d}", "h100") for d in range(size))) for n, size in enumerate(sizes)]
    waiting = [Request(str(n), tenant, Shape("h100", gpus)) for n, (tenant, gpus) in enumerate(wanted)]
    return Snapshot(tuple(nodes), tenants, tuple(waiting))


def started_gpus(pool):
    starts = plan(pool).starts
    return Counter(each.tenant for each in pool.waiting if each.id in starts for _ in range(each.shape.gpus))


def test_small_work_leaves_whole_nodes_whole():
    starts = plan(snapshot([8, 8], {"a": Tenant(16_000)}, [("a", 1), ("a", 2), ("a", 8)])).starts
    assert [slots[0].node for slots in starts.values()] == ["n0", "n0", "n1"]


def test_gpus_are_shared_by_weight():
    tenants = {"a": Tenant(8000, weight=3), "b": Tenant(8000)}
    assert started_gpus(snapshot([8], tenants, [("b", 1)] * 8 + [("a", 1)] * 8)) == {"a": 6, "b": 2}


def test_an_idle_guarantee_is_kept_free():
    decided = plan(snapshot([8], {"a": Tenant(8000, guarantee_milli=6000), "b": Tenant(8000)}, [("b", 2), ("b", 1)]))
    assert (list(decided.starts), decided.waits["1"].cause) == (["0"], Cause.GUARANTEED_TO_OTHERS)


def test_guarantees_beyond_capacity_shrink_in_proportion():
    tenants = {"a": Tenant(16_000, guarantee_milli=12_000), "b": Tenant(16_000, guarantee_milli=4000)}
    assert started_gpus(snapshot([8], tenants, [("a", 1)] * 8 + [("b", 1)] * 8)) == {"a": 6, "b": 2}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    sizes=st.lists(st.integers(1, 8), max_size=4),
    limits=st.fixed_dictionaries({name: st.integers(0, 20) for name in "abc"}),
    wanted=st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 8)), max_size=20),
)
def test_no_gpu_is_given_twice_no_limit_is_passed_and_every_wait_has_a_cause(sizes, limits, wanted):
    pool = snapshot(sizes, {name: Tenant(limit * 1000) for name, limit in limits.items()}, wanted)
    decided = plan(pool)
    devices = [device for slots in decided.starts.values() for slot in slots for device in slot.devices]
    assert len(devices) == len(set(devices)) == started_gpus(pool).total()
    assert all(gpus <= limits[tenant] for tenant, gpus in started_gpus(pool).items())
    assert sorted([*decided.starts, *decided.waits]) == sorted(each.id for each in pool.waiting)
