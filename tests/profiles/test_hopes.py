from tests.rigs.sharing import add_sharing_node


def test_a_wait_is_hopeless_only_when_none_of_its_choices_could_run(cloud):
    acme = cloud.add_tenant("acme")
    add_sharing_node(cloud, 1), add_sharing_node(cloud, 1, model="NVIDIA A100")
    cloud.run(acme), cloud.run(acme, offer="a100")
    flexible = acme.submit(offer=None, gpu_types=["h100", "a100"])
    held = acme.workload(flexible)["offer"]
    fixed = acme.submit(offer=held)
    cloud.operator.patch("operator/tenants/acme/quota", gpu_type=held, limit_gpus=0)
    cloud.pass_time(minutes=11)
    assert (acme.state(flexible), acme.state(fixed)) == ("queued", "stopped")

    cloud.operator.patch("operator/tenants/acme/quota", limit_gpus=0)
    cloud.pass_time(minutes=1)
    assert acme.state(flexible) == "stopped"
