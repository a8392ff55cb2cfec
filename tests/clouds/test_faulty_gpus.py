from gpuaas.protocol.node import GpuError


def test_a_rented_node_with_a_faulty_gpu_is_given_back_and_replaced(renting, acme):
    job = acme.submit(offer="l4")
    node = renting.nodes[renting.boot().id]
    node.report(GpuError(uuid=node.assignment(job).gpu_uuids[0], kind="ecc"))
    renting.work(3, seconds=5)
    replacement = renting.nodes[renting.boot().id]
    assert (renting.states, acme.state(job), replacement.id != node.id) == (["ended", "serving"], "running", True)
    assert "given back once it is empty" in renting.alerts["gpu"]


def test_a_rented_type_has_its_figures_before_any_node_has_joined(renting):
    [l4] = (each for each in renting.operator.list("gpu-types") if each["id"] == "l4")
    assert (l4["precisions"][-1], l4["bandwidth_gb_per_s"]) == ("fp8", 300)
