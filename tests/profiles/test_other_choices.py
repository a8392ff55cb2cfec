import pytest

from provisioning.profiles.operations import take_other_choices
from provisioning.workloads.models import Workload
from tenants.access import all_tenants


@pytest.fixture
def full(cloud, acme, l4):
    """The instances that fill the H100s, and the L4."""
    return cloud.run(acme, gpus=2), cloud.run(acme, offer="l4")


def test_a_launch_takes_the_first_choice_with_room(cloud, acme, l4):
    cloud.run(acme, gpus=2)
    launched = acme.post("workloads", prefer="fastest")
    assert launched["offer"] == "l4"
    assert launched["sizing"]["reason"].endswith("number 2 of its choices.")


def test_a_waiting_job_takes_the_choice_that_comes_free_at_the_price_of_its_launch(cloud, acme, full):
    acme.submit(offer=None, prefer="fastest", array=2)
    second, first, *_ = (each["id"] for each in acme.list("workloads?state=queued"))
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=9_000_000)
    acme.delete(f"workloads/{full[1]}")
    cloud.settle()
    cloud.settle()
    seen = acme.workload(first)
    assert (seen["state"], seen["offer"], seen["price_micros_per_hour"]) == ("running", "l4", 1_000_000)
    assert any("which has room now" in each for each in acme.reasons(first))
    assert [acme.workload(second)[name] for name in ("state", "offer")] == ["queued", "h100"]


def test_a_withdrawn_offer_is_not_taken(cloud, acme, full):
    job = acme.submit(offer=None, prefer="fastest")
    cloud.operator.patch("operator/offers/l4", published=False)
    acme.delete(f"workloads/{full[1]}")
    cloud.settle()
    assert acme.workload(job)["offer"] == "h100"


def test_a_stop_during_the_cycle_wins(acme, full):
    job = acme.submit(offer=None, prefer="fastest")
    with all_tenants():
        stale = Workload.objects.get(pk=job)
    acme.post(f"workloads/{job}/stop")
    with all_tenants():
        assert take_other_choices([stale], lambda *_: True) == []
    assert acme.workload(job)["offer"] == "h100"


def test_a_dearer_choice_that_funds_cannot_carry_is_given_up(cloud, acme, full, settings):
    poor = cloud.add_tenant("poor", credit_micros=2_500_000 * settings.FUNDS_RESERVE_S // 3600)
    poor.launch(offer="l4")
    instance = poor.launch(offer=None, prefer="cheapest")
    acme.delete(f"workloads/{full[0]}")
    cloud.settle()
    seen = poor.workload(instance)
    assert (seen["state"], seen["offer"], len(seen["sizing"]["choices"])) == ("queued", "l4", 1)
    assert any("Add funds" in each for each in poor.reasons(instance))


def test_jobs_that_change_in_one_cycle_are_funded_together(cloud, acme, full, settings):
    poor = cloud.add_tenant("poor", credit_micros=5_500_000 * settings.FUNDS_RESERVE_S // 3600)
    cloud.operator.patch("operator/gpu-types/h100", tflops={"fp32": 8}, bandwidth_gb_per_s=400)
    poor.submit(offer=None, prefer="cheapest", array=2)
    acme.delete(f"workloads/{full[0]}")
    cloud.settle()
    assert sorted(each["offer"] for each in poor.list("workloads")) == ["h100", "l4"]


def test_a_choice_with_no_room_is_asked_for_once_for_a_whole_array(acme, full):
    acme.submit(offer=None, prefer="fastest", array=5)
    asked = []
    with all_tenants():
        take_other_choices(Workload.objects.filter(state="queued"), lambda _, shape: asked.append(shape.gpu_type))
    assert asked == ["l4"]
