from importlib import import_module

from django.apps import apps

from gpuaas.protocol.node import Gpu
from provisioning.catalog.models import GpuType, Offer
from tests.rigs.sharing import add_sharing_node

SIZES = {"cpu_milli": 1000, "memory_mib": 1024, "disk_mib": 1024, "price_micros_per_hour": 5}


def draft(**fields):
    return {"id": "part", "name": "Part", "gpu_type": "h100", **SIZES, **fields}


def test_the_operator_edits_the_catalog(cloud, node, acme):
    operator = cloud.operator
    sizes = {"cpu_milli": 16_000, "memory_mib": 1024, "disk_mib": 1024, "price_micros_per_hour": 5}
    roomy = operator.post("operator/offers", id="roomy", name="Roomy", gpu_type="h100", **sizes)
    assert (roomy["available"], roomy["most_per_node"]) == (4, 4)
    assert operator.patch("operator/gpu-types/h100", name="Hopper")["name"] == acme.list("gpu-types")[0]["name"]

    operator.post("operator/templates", id="ours", name="Ours", image="ours:1")
    operator.patch("operator/templates/ours", image="ours:2")
    instance = cloud.run(acme, template="ours", offer="roomy")
    operator.delete("operator/templates/ours")
    operator.patch("operator/offers/roomy", published=False)

    assert (acme.list("templates"), [offer["id"] for offer in acme.list("offers")]) == ([], ["h100"])
    assert (acme.state(instance), node.assignment(instance).image) == ("running", "ours:2")
    assert acme.refusal("POST", "workloads", {"offer": "roomy"})["errors"][0]["field"] == "offer"


def test_an_id_or_a_model_is_used_once(cloud, node):
    draft = {"id": "h100", "name": "Again", "model": "Other", "memory_mib": 1024}
    assert cloud.operator.refusal("POST", "operator/gpu-types", draft)["errors"][0]["field"] == "id"
    draft |= {"id": "again", "model": "NVIDIA H100"}
    assert cloud.operator.refusal("POST", "operator/gpu-types", draft)["errors"][0]["field"] == "model"


def test_a_parts_share_comes_from_the_real_card(cloud):
    cloud.operator.post("operator/gpu-types", id="h100", name="H100", model="NVIDIA H100", memory_mib=90_000)
    add_sharing_node(cloud)
    piece = cloud.operator.post("operator/offers", **draft(id="piece", mig_profile="3g.40gb"))
    half = cloud.operator.post("operator/offers", **draft(id="half", sharing="mps", gpu_memory_mib=40_000))
    shown = ("isolation", "sharing", "card_gpus", "gpu_memory_mib")
    assert [piece[name] for name in shown] == ["mig", None, 0.5, 40_448]
    assert [half[name] for name in shown] == ["shared", "mps", 0.49, 40_000]
    assert dict(Offer.objects.exclude(sharing="").values_list("pk", "compute_milli")) == {"piece": 428, "half": 490}


def test_a_part_that_cannot_be_is_refused_with_the_cause(cloud, node):
    def cause(**fields):
        return cloud.operator.refusal("POST", "operator/offers", draft(**fields))["detail"]

    assert "has reported any MIG profile" in cause(mig_profile="1g.10gb")
    add_sharing_node(cloud)
    assert "There are: 1g.10gb, 1g.20gb, 2g.20gb" in cause(mig_profile="1g.5gb")
    assert "sharing: This is for a fraction" in cause(mig_profile="1g.10gb", sharing="mps")
    assert "needs a size" in cause(sharing="mps")
    assert "sharing: A fraction needs this" in cause(gpu_memory_mib=1000)
    assert "smaller than the card, which has 81559 MiB" in cause(sharing="mps", gpu_memory_mib=81_559)
    assert "which is 82 MiB" in cause(sharing="mps", gpu_memory_mib=81)
    assert [each["id"] for each in cloud.operator.list("operator/offers")] == ["h100"]


def test_the_whole_gpu_is_proposed_though_a_fraction_came_first(cloud):
    cloud.operator.post("operator/gpu-types", id="h100", name="H100", model="NVIDIA H100", memory_mib=81_559)
    cloud.operator.post("operator/offers", **draft(id="h100", sharing="mps", gpu_memory_mib=1000))
    cloud.join(cloud.inventory()), cloud.join(cloud.inventory())
    offers = {each["id"]: (each["isolation"], each["state"]) for each in cloud.operator.list("operator/offers")}
    assert offers == {"h100": ("shared", "published"), "h100-2": ("whole", "proposed")}


def test_a_type_has_its_makers_figures_or_its_cards_precisions_unless_the_operator_says_otherwise(cloud):
    def join(model, capability):
        gpu = Gpu(uuid=f"GPU-{len(cloud.operator.list('operator/nodes'))}", index=0, model=model, memory_mib=16_000)
        cloud.join(cloud.inventory(1).model_copy(update={"gpus": [gpu.model_copy(update=capability)]}))

    def figures():
        types = cloud.operator.list("gpu-types")
        return {each["id"]: (each["precisions"], each["tflops"], each["bandwidth_gb_per_s"]) for each in types}

    join("Tesla T4", {}), join("NVIDIA New", {"compute_capability": (8, 6)}), join("NVIDIA Odd", {})
    assert figures() == {
        "t4": (["fp32", "fp16"], {"fp32": 8.1, "fp16": 65}, 320),
        "new": (["fp32", "tf32", "fp16", "bf16"], {}, None),
        "odd": ([], {}, None),
    }
    cloud.operator.patch("operator/gpu-types/t4", tflops={"fp32": 7})
    cloud.operator.patch("operator/gpu-types/new", precisions=["fp8", "fp32"])
    join("Tesla T4", {"compute_capability": (7, 5)}), join("NVIDIA New", {"compute_capability": (8, 6)})
    assert (figures()["t4"], figures()["new"]) == ((["fp32"], {"fp32": 7}, 320), (["fp32", "fp8"], {}, None))


def test_an_upgrade_gives_existing_types_their_figures(cloud):
    for model in ("NVIDIA H200", "NVIDIA Odd"):
        GpuType.objects.create(pk=model, name=model, model=model, memory_mib=1024)
    import_module("provisioning.catalog.migrations.0005_published_figures").fill(apps, None)
    assert dict(GpuType.objects.values_list("pk", "bandwidth_gb_per_s")) == {"NVIDIA H200": 4800, "NVIDIA Odd": None}
