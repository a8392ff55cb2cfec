"""A rented node that loses the server stays on only if the server last said that it holds files."""


def test_a_job_counts_from_its_stop_until_it_is_placed_again(cloud, acme, node):
    job = cloud.run(acme, kind="job", command=["train"])
    assert not node.desired.holds_files
    acme.post(f"workloads/{job}/stop")
    cloud.settle()
    assert node.desired.holds_files
    acme.post(f"workloads/{job}/start")
    assert (acme.state(job), node.desired.holds_files) == ("queued", True)
    cloud.settle()
    assert not node.desired.holds_files


def test_an_instance_counts_until_it_is_terminated(cloud, acme, node):
    instance = cloud.run(acme)
    assert (node.desired.holds_files, cloud.add_node().desired.holds_files) == (True, False)
    acme.delete(f"workloads/{instance}")
    cloud.settle()
    assert not node.desired.holds_files
