SPEC = {"kind": "job", "command": ["train"], "gpus": 2, "env": {"LR": "1", "SEED": "1"}, "retry": {"times": 2}}


def test_a_tenants_template_supplies_what_the_launch_leaves_out(cloud, node, acme):
    acme.post("tenant-templates", id="tune", name="Tune", spec=SPEC)
    job = cloud.run(cloud.add_member("acme", "member"), template="tune", env={"SEED": "2"})
    seen, env = acme.workload(job), node.assignment(job).env
    assert [seen[name] for name in ("kind", "gpus", "max_retries", "template")] == ["job", 2, 2, "tune"]
    assert (env["LR"], env["SEED"]) == ("1", "2")
    assert acme.workload(acme.launch(template="tune", gpus=1))["gpus"] == 1
    assert (
        "no template 'tune'" in cloud.add_tenant("rival").refusal("POST", "workloads", {"template": "tune"})["detail"]
    )


def test_one_built_on_the_catalogs_outlives_it(cloud, acme):
    cloud.operator.post("operator/templates", id="lab", name="Lab", image="lab:1", ports=[8888])
    assert acme.refusal("POST", "tenant-templates", {"id": "lab", "name": "x", "spec": {}})["code"] == "already_exists"
    acme.post("tenant-templates", id="mine", name="Mine", spec={"template": "lab", "gpus": 2})
    cloud.operator.delete("operator/templates/lab")
    seen = acme.workload(acme.launch(template="mine"))
    assert (seen["image"], seen["ports"], seen["gpus"]) == ("lab:1", [8888], 2)


def test_only_its_author_or_an_admin_replaces_or_deletes_it(cloud, acme):
    author, colleague = cloud.add_member("acme", "member"), cloud.add_member("acme", "member")
    author.post("tenant-templates", id="tune", name="Tune", spec=SPEC)
    assert colleague.refusal("POST", "tenant-templates", {"id": "tune", "name": "x", "spec": {}})["code"] == "not_owner"
    assert colleague.refusal("DELETE", "tenant-templates/tune")["code"] == "not_owner"
    author.post("tenant-templates", id="tune", name="Tune more", spec={"gpus": 4})
    assert [(each["id"], each["spec"]) for each in acme.list("tenant-templates")] == [("tune", {"gpus": 4})]
    acme.delete("tenant-templates/tune")
    assert acme.list("tenant-templates") == []


def test_it_cannot_hold_what_belongs_to_one_launch(acme):
    draft = {"id": "tune", "name": "Tune", "spec": {"after": ["wl_1"]}}
    assert acme.refusal("POST", "tenant-templates", draft)["errors"][0]["field"] == "spec.after"
