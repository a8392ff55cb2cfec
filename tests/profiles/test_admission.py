import pytest

from tests.rigs.cloud import PRICE
from tests.rigs.sharing import add_fraction_offer, add_sharing_node

JOB = {"kind": "job", "command": ["train"]}


def choices(reply):
    return [each["offer"] for each in reply["sizing"]["choices"]]


def test_only_a_spec_that_names_its_memory_can_get_a_part(acme):
    plain = acme.post("workloads")
    assert (plain["offer"], plain["sizing"]) == ("h100", None)
    assert choices(acme.post("quotes", prefer="cheapest")) == ["h100"]
    assert choices(acme.post("quotes", gpu_memory="16GiB")) == ["2g.20gb", "3g.40gb", "h100"]
    assert choices(acme.post("quotes", gpu_memory="16GiB", gpus=2)) == ["h100"]


def test_what_cannot_be_had_is_refused_with_its_cause(acme, l4):
    for spec, field, words in [
        ({"offer": "1g.10gb", "gpus": 2}, "gpus", "only one"),
        ({"offer": "1g.10gb", "nodes": 2, **JOB}, "nodes", "only one"),
        ({"turn_s": 60, "resumable": True}, "turn_s", "Only a job"),
        ({"turn_s": 60, **JOB}, "turn_s", "`resumable`"),
        ({"offer": "h100", "prefer": "fastest"}, "prefer", "Leave one"),
        ({"gpu_types": ["b200"]}, "gpu_types", "There are: h100, l4"),
        ({"gpu_memory": "100GiB"}, "gpu_memory", "81,559 MiB"),
        ({"offer": "l4", "precision": "fp8"}, "precision", "has no fp8"),
        ({"gpu_types": ["l4"], "precision": "fp8"}, "precision", "has no fp8"),
        ({"offer": "h100", "max_price_micros_per_hour": 1}, "max_price_micros_per_hour", "$2.99"),
        ({"gpu_memory": "1GiB", "max_price_micros_per_hour": 1}, "max_price_micros_per_hour", "$0.50"),
    ]:
        (error,) = acme.refusal("POST", "workloads", spec)["errors"]
        assert error["field"] == field, spec
        assert words in error["message"], spec


def test_the_choice_follows_the_preference_the_precision_and_the_ceiling(acme, l4):
    def quoted(**spec):
        return choices(acme.post("quotes", gpu_types=["h100", "l4"], **spec))

    assert quoted() == ["l4", "h100"], "an instance is paid by the hour"
    assert quoted(**JOB) == quoted(prefer="fastest") == ["h100", "l4"]
    assert quoted(precision="fp8") == ["h100"]
    assert quoted(prefer="fastest", max_price_micros_per_hour=PRICE - 1) == ["l4"]
    assert acme.post("quotes", precision="fp8")["offer"] == "h100"


def test_a_type_with_no_known_precisions_lacks_none(cloud, acme):
    cloud.add_node(model="Novel GPU")
    (novel,) = (each for each in acme.list("offers") if each["gpu_type"] != "h100")
    assert acme.post("workloads", offer=novel["id"], precision="fp8")["precision"] == "fp8"


def test_a_fraction_is_cheap_only_where_it_closes_no_fresh_card(cloud, acme):
    fraction = add_fraction_offer(cloud, 20_500, price=800_000)

    def quoted(**spec):
        return choices(acme.post("quotes", gpu_memory="20GiB", **spec))

    assert quoted() == ["3g.40gb", "h100", fraction]
    cloud.run(acme, offer=fraction)
    assert quoted()[0] == fraction
    assert fraction not in quoted(max_price_micros_per_hour=PRICE), "it may be left alone on its card"


def test_a_closed_card_counts_whole_against_the_limit_at_each_start(cloud, node):
    small, fraction = cloud.add_tenant("small", limit_gpus=0.5), add_fraction_offer(cloud, 20_000)
    assert small.refusal("POST", "workloads", {"offer": fraction})["code"] == "over_limit"
    cloud.operator.patch("operator/pools/default", trusted=True)
    instance = small.launch(offer=fraction)
    assert small.post(f"workloads/{instance}/stop")["closes_card"] is False
    cloud.operator.patch("operator/pools/default", trusted=False)
    assert small.refusal("POST", f"workloads/{instance}/start")["code"] == "over_limit"


def test_all_choices_are_in_one_pool(cloud, acme):
    cloud.operator.post("operator/pools", id="other")
    add_sharing_node(cloud, 1, model="NVIDIA L4", memory_mib=23_034, pool="other")
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=1)
    quote = acme.post("quotes", prefer="cheapest")
    assert (quote["pool"], choices(quote)) == ("other", ["l4"])


@pytest.mark.parametrize(
    ("saved", "given", "offer"),
    [
        ({"gpu_memory": "8GiB"}, {}, "1g.10gb"),
        ({"gpu_memory": "8GiB"}, {"offer": "h100"}, "h100"),
        ({"offer": "h100"}, {"gpu_memory": "8GiB"}, "1g.10gb"),
    ],
)
def test_a_template_carries_a_size_and_the_specs_own_wins(acme, saved, given, offer):
    kept = {"precision": "bf16", "traffic": "light", "turn_s": 600, "resumable": True}
    acme.post("tenant-templates", id="mine", name="Mine", spec={**JOB, **kept, **saved})
    launched = acme.post("workloads", template="mine", **given)
    assert {name: launched[name] for name in ("offer", *kept)} == {"offer": offer, **kept}


def test_a_start_keeps_its_offer_and_prices_its_choices_anew(cloud, acme):
    instance = cloud.run(acme, offer=None, gpu_memory="8GiB")
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    cloud.operator.patch("operator/offers/2g.20gb", price_micros_per_hour=7)
    started = acme.post(f"workloads/{instance}/start")
    assert (started["offer"], started["sizing"]["choices"][0]["total_micros_per_hour"]) == ("1g.10gb", 7)
    acme.post(f"workloads/{instance}/stop")
    assert acme.post(f"workloads/{instance}/start", offer="h100")["sizing"] is None
