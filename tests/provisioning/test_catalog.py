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
