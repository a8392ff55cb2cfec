import pytest

from tests.rigs.sharing import add_sharing_node, add_slice_offer


@pytest.fixture
def node(cloud):
    """Two whole H100s and one in slices, with offers of 10, 20 and 40 GB."""
    node = add_sharing_node(cloud, 3, mig=1)
    for profile, price in (("1g.10gb", 500_000), ("2g.20gb", 1_000_000), ("3g.40gb", 1_500_000)):
        add_slice_offer(cloud, profile, price)
    return node


@pytest.fixture
def l4(cloud, node):
    """A node with one card that is an eighth as fast as the H100 by the catalog, for a third of the price."""
    added = add_sharing_node(cloud, 1, model="NVIDIA L4", memory_mib=23_034)
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=1_000_000)
    cloud.operator.patch("operator/gpu-types/l4", tflops={"fp32": 8, "fp16": 16}, bandwidth_gb_per_s=400)
    cloud.operator.patch("operator/gpu-types/h100", tflops={"fp32": 64, "fp8": 2000}, bandwidth_gb_per_s=3200)
    return added
