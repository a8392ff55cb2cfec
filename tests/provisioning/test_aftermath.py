def test_it_says_what_a_stop_and_a_termination_leave_and_cost(cloud, node, acme):
    acme.post("volumes", name="data", size_gib=100)
    instance = cloud.run(acme, volumes={"data": "/data"})
    stop, terminate = acme.get(f"workloads/{instance}/aftermath").values()
    assert stop["kept"] == [
        "The files in /workspace, on node-1, at no cost.",
        "The volume data, on node-1.",
        "Its log.",
    ]
    assert "The files in /workspace." in terminate["lost"]
    assert terminate["kept"][0] == "The volume data, on node-1."
    assert stop["billed"] == terminate["billed"]
    assert stop["billed"] == ["The volume data (100 GiB): $0.0137 an hour, about $10.00 a month, until it is deleted."]


def test_one_that_never_ran_has_nothing_to_lose(acme):
    terminate = acme.get(f"workloads/{acme.launch()}/aftermath")["terminate"]
    assert (terminate["lost"], terminate["billed"]) == ([], [])
