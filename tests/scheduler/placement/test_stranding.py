"""Stories of the free room that the fleet map calls stranded."""

import pytest

from gpuaas.scheduler.model import Node
from tests.rigs.cluster import GPU, card_node, fraction, mig
from tests.rigs.placing import Floor, shape


@pytest.mark.parametrize(
    "seen", [[], [shape(8)], [shape(3), shape(5)], [shape(1, fraction(300))], [shape(memory_mib=11_300)]]
)
def test_an_empty_node_that_the_mix_can_fill_strands_nothing(seen):
    assert Floor(card_node("n", 8, memory_mib=8 * 11_300), seen=seen).stranded() == {}


def test_the_rest_of_a_card_is_stranded_until_a_request_of_its_kind_would_fit():
    floor = Floor(card_node("n", 2), seen=[shape(1, fraction(800)), shape(1, fraction(100, "mps"))])
    floor.put(shape(1, fraction(800)), "n/0")
    assert floor.stranded() == {"n": 200}
    floor.mix.note([shape(1, fraction(200))])
    assert floor.stranded() == {}


def test_gpus_are_stranded_by_their_count_and_by_lack_of_memory():
    nodes = Node("odd", {GPU: 5}, memory_mib=999), Node("poor", {GPU: 8}, memory_mib=50), Node("other", {"t4": 1})
    assert Floor(*nodes, seen=[shape(2, memory_mib=20)]).stranded() == {"odd": 1000, "poor": 4000}


def test_a_mig_card_strands_what_no_recent_profile_can_start_on():
    floor = Floor(card_node("n", 2, mig=2), seen=[shape(1, mig("4g"))])
    floor.put(shape(1, mig("1g")), "n/0", start=0), floor.put(shape(1, mig("1g")), "n/1", start=6)
    assert floor.stranded() == {"n": 875}


def test_a_closed_node_strands_nothing():
    assert Floor(Node("n", {GPU: 1}, open=False), seen=[shape(2)]).stranded() == {}
