import pytest


def publish(cloud, name, location, *, read_only):
    grants = [{"tenant": "acme", "read_only": read_only}]
    draft = {"id": name, "source": {"kind": "nfs", "location": location}, "pools": ["default"], "grants": grants}
    return cloud.operator.request("POST", "operator/mounts", draft)


@pytest.mark.parametrize("order", [1, -1])
def test_no_network_mount_lies_inside_a_writable_one(cloud, acme, order):
    first, second = [("all", "files.example:/data", False), ("public", "files.example:/data/public", True)][::order]
    assert publish(cloud, *first[:2], read_only=first[2]).status_code == 201
    assert "'public' would lie inside 'all'" in publish(cloud, *second[:2], read_only=second[2]).json()["detail"]


def test_one_inside_a_read_only_one_keeps_that_from_becoming_writable(cloud, acme):
    assert publish(cloud, "all", "files.example:/data", read_only=True).status_code == 201
    assert publish(cloud, "scratch", "files.example:/data/scratch", read_only=False).status_code == 201
    change = {"grants": [{"tenant": "acme", "read_only": False}]}
    assert cloud.operator.refusal("PATCH", "operator/mounts/all", change)["status"] == 422
