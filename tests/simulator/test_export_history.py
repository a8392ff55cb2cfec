import pytest
from django.core.management import CommandError, call_command

from gpuaas.scheduler.model import ANY
from gpuaas.simulator.folder import read_folder


def test_an_install_s_history_reads_back_as_a_scenario(cloud, node, tmp_path, capsys):
    acme = cloud.add_tenant("acme", guarantee_gpus=2.125, weight=3)
    job = cloud.run(acme, kind="job", command=["train"], gpus=4, preemptible=True, resumable=True, priority="high")
    cloud.pass_time(seconds=90)
    node.exit(job)
    instance = cloud.run(acme, gpus=2)
    cloud.pass_time(seconds=20)
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    cloud.pass_time(seconds=100)
    acme.post(f"workloads/{instance}/start")
    cloud.settle()
    cloud.pass_time(seconds=5)
    acme.launch(gpus=8)

    call_command("export_history", str(tmp_path))

    scenario = read_folder(tmp_path)
    first_s = scenario.jobs[0].submit_s
    assert [(j.id, j.gpus, j.submit_s - first_s, j.duration_s, j.resumable, j.priority) for j in scenario.jobs] == [
        (job, 4, 0, 90, True, 1),
        (instance, 2, 90, 25, False, 0),
    ]
    assert [each.gpus for each in scenario.nodes] == [{scenario.jobs[0].gpu_type: 8}]
    quota = scenario.quotas["acme"]
    assert (quota.guarantee_milli, quota.limit_milli, quota.weight) == ({ANY: 2125}, {ANY: 8000}, 3)
    said = capsys.readouterr().out
    assert ("never run (1)" in said, "still running (1)" in said) == (True, True)


def test_it_says_which_pools_have_a_history(cloud, acme, tmp_path):
    with pytest.raises(CommandError, match="No workload has run here yet"):
        call_command("export_history", str(tmp_path))
    cloud.operator.post("operator/pools", id="east")
    cloud.add_node(pool="east")
    cloud.run(acme, pool="default")
    east = cloud.run(acme, pool="east")
    for options in ([], ["--pool=west"]):
        with pytest.raises(CommandError, match="default, east"):
            call_command("export_history", str(tmp_path), *options)
    call_command("export_history", str(tmp_path), "--pool=east")
    assert [job.id for job in read_folder(tmp_path).jobs] == [east]
