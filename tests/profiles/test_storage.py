import pytest

from tests.rigs.profiles import fail_with, run_to_its_end, use
from tests.rigs.sharing import add_sharing_node
from tests.rigs.storage import add_volume

WITH_VOLUME = {"kind": "job", "command": ["train"], "volumes": {"data": "/data"}}


@pytest.fixture
def homes(cloud, acme):
    """A node with an L4 and one with an H100, each with room for the volume."""
    small = add_sharing_node(cloud, 1, model="NVIDIA L4", memory_mib=23_034, volume_mib=100 << 10)
    large = add_sharing_node(cloud, 1, volume_mib=100 << 10)
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=1)
    add_volume(acme)
    return small, large


def test_a_job_that_runs_out_of_memory_does_not_leave_its_volume(cloud, acme, homes):
    job = cloud.run(acme, **WITH_VOLUME, offer=None, gpu_memory="8GiB")
    fail_with(homes[0], job)
    seen = acme.workload(job)
    assert (seen["state"], seen["offer"]) == ("failed", "l4")
    assert "The volume 'data' is on node" in seen["reason"]


def test_no_size_is_suggested_that_its_volumes_node_lacks(cloud, acme, homes):
    free, pinned = (run_to_its_end(cloud, homes[1], acme, use(5), **spec) for spec in ({}, WITH_VOLUME))
    assert acme.get(f"workloads/{free}/profile")["suggestion"]["offer"] == "l4"
    assert acme.get(f"workloads/{pinned}/profile")["suggestion"] is None
