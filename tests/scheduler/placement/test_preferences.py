"""Stories of live load, NVLink, networks and images."""

from dataclasses import replace

from gpuaas.scheduler.model import Node
from tests.rigs.cluster import GPU, Cluster, card_node, fraction
from tests.rigs.placing import Floor, shape, with_cards

TENTH = shape(1, fraction(100))


def shared_cards(*loads, **options):
    floor = Floor(with_cards(card_node("n", len(loads)), load=loads), **options)
    for n in range(len(loads)):
        floor.put(TENTH, f"n/{n}")
    floor.begin_plan()
    return floor


def racks(*uplinks, **options):
    return [Node(f"{uplink}{n}", {GPU: 8}, uplink=uplink, **options) for n, uplink in enumerate(uplinks)]


def test_spreading_takes_the_idlest_card_and_an_unknown_load_is_not_idle():
    assert shared_cards(None, 0.9, 0.6, placement="spread").cards(TENTH) == ["n/2"]


def test_the_starts_of_one_plan_do_not_pile_on_one_idle_card():
    floor = shared_cards(0.3, 0, 0.2, placement="spread")
    assert [floor.cards(TENTH) for _ in range(3)] == [["n/1"], ["n/2"], ["n/0"]]


def test_a_fraction_that_was_crowded_goes_by_load_in_a_pool_that_packs_and_not_back():
    assert shared_cards(0, 0.9, 0.5).cards(TENTH, crowded_off="n/0") == ["n/2"]


def test_whole_gpus_spread_over_nodes_with_readings_or_without():
    busy, idle = (with_cards(card_node(name, 2), load=[load, 0]) for name, load in (("a", 1), ("b", 0.1)))
    floor = Floor(busy, idle, placement="spread")
    floor.put(shape(), "a/0"), floor.put(shape(), "b/0")
    floor.begin_plan()
    assert floor.nodes(shape()) == ["b"]
    plain = Floor(Node("a", {GPU: 8}), Node("b", {GPU: 8}), placement="spread")
    assert [plain.nodes(shape()) for _ in range(2)] == [["a"], ["b"]]


def test_a_rank_takes_linked_gpus_and_single_ones_leave_the_pairs_whole():
    floor = Floor(with_cards(card_node("n", 6), island=[0, 1, 2, 0, 1, 2]))
    floor.put(shape(), "n/2")
    assert [floor.cards(shape(1, fraction(500))), floor.cards(shape(2))] == [["n/5"], ["n/0", "n/3"]]


def test_a_node_with_a_free_island_comes_before_a_fuller_one_but_nothing_waits_for_it():
    floor = Floor(*(with_cards(card_node(name, 4), island=[0, 0, 1, 1]) for name in "ab"))
    floor.put(shape(2), "a/1", "a/2"), floor.put(shape(), "b/0")
    assert [floor.cards(shape(2)), floor.cards(shape(2))] == [["b/2", "b/3"], ["a/0", "a/3"]]


def test_a_gang_stays_in_one_fabric_or_zone_and_crosses_them_rather_than_wait():
    places = [{"fabric": "x"}, {"zone": "z"}, {"fabric": "y"}, {"zone": "z"}, {"fabric": "y"}, {"fabric": "w"}]
    floor = Floor(*(Node(f"n{n}", {GPU: 8}, **place) for n, place in enumerate(places)))
    assert [floor.nodes(shape(8, nodes=2)) for _ in range(3)] == [["n2", "n4"], ["n1", "n3"], ["n0", "n5"]]


def test_nodes_with_no_rdma_are_no_fabric():
    floor = Floor(*(Node(f"n{n}", {GPU: 8}, fabric=fabric) for n, fabric in enumerate(["", "", "x", "x"])))
    assert [floor.nodes(shape(8, nodes=2)) for _ in range(2)] == [["n2", "n3"], ["n0", "n1"]]


def test_a_gang_goes_under_the_smallest_uplink_that_holds_it_or_else_under_few():
    floor = Floor(*racks(*"abbbccddde"))
    assert floor.nodes(shape(8, nodes=2)) == ["c4", "c5"]
    assert {node[0] for node in floor.nodes(shape(8, nodes=6))} == {"b", "d"}


def test_heavy_gangs_of_one_plan_keep_off_each_others_uplinks_and_light_ones_need_not():
    def second_gang(*, heavy_traffic):
        cluster = Cluster(racks(*"aaabbbcde"))
        cluster.submit("a", 8, nodes=5, heavy_traffic=True)
        cluster.now += 1
        second = cluster.submit("b", 8, nodes=2, heavy_traffic=heavy_traffic)
        return {node[0] for node in cluster.decide().starts[second]}

    assert (second_gang(heavy_traffic=True), second_gang(heavy_traffic=False)) == ({"c", "d"}, {"b", "c"})


def test_an_uplink_is_clear_again_once_its_gang_has_ended():
    cluster = Cluster(racks(*"ab"))
    cluster.submit("a", 8, nodes=2, heavy_traffic=True, lasts_s=10)
    cluster.settle()
    assert cluster.snapshot.room.crossings == {"a": 1, "b": 1}
    cluster.pass_time(20)
    assert cluster.snapshot.room.crossings == {}


def test_a_node_with_the_image_is_preferred_unless_that_breaks_into_an_empty_one():
    floor = Floor(card_node("a", 4), *(replace(card_node(name, 4), images=frozenset(name)) for name in "bcd"))
    floor.put(shape(2), "a/0", "a/1"), floor.put(shape(), "b/0")
    assert [floor.nodes(shape(), image=image) for image in "bc"] == [["b"], ["a"]]
    assert floor.nodes(shape(4), image="d") == ["d"]


def test_an_image_is_not_worth_a_badly_filled_card():
    floor = Floor(card_node("a", 1), card_node("b", 1, images=frozenset("b")), seen=[shape(1, fraction(500))])
    floor.put(shape(1, fraction(500)), "a/0")
    assert floor.nodes(shape(1, fraction(500)), image="b") == ["a"]
