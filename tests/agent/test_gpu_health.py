import asyncio

from gpuaas.agent.devices import health
from gpuaas.agent.devices.source import Symptoms
from gpuaas.protocol.node import EVENT_TYPES, GpuError
from tests.agent.waits import wait_for


def errors(server, nvml):
    return [(nvml.uuids.index(error.uuid), error.xid or error.kind) for error in server.events(kind="gpu_error")]


def test_a_flood_of_xids_is_one_report_and_hides_no_other(server, nvml, nvml_agent):
    nvml_agent.start()
    for rank in ("first", "second"):
        server.assign(rank, ["sleep", "600"], gpu_uuids=nvml.uuids[:1])
        server.started(rank)
        nvml.raise_xids(0, *[13] * 5000, 79, *[13] * 5000)
        server.stop(rank, grace_ms=0)
        server.exited(rank)
    assert [getattr(event, "xid", event.type) for event in server.events()] == ["started", 13, 79, "exited"] * 2


def test_lasting_faults_are_reported_once_also_across_a_restart(server, nvml, nvml_agent):
    nvml.set("remap-0")
    nvml_agent.start()
    nvml.set("ecc-1")
    nvml.raise_double_bit_error(2)
    nvml.lose_gpu(3)
    wait_for(lambda: len(errors(server, nvml)) == 4)
    server.run("a", ["true"], gpu_uuids=nvml.uuids[:2])
    assert sorted(errors(server, nvml)) == [(0, "row_remap"), (1, "ecc"), (2, "ecc"), (3, "lost")]

    nvml_agent.end()
    nvml.set("ecc-0")
    nvml_agent.start()
    server.run("b", ["true"], gpu_uuids=nvml.uuids[:2])
    assert errors(server, nvml)[4:] == [(0, "ecc")]


def test_an_older_server_is_not_told(server, nvml, nvml_agent):
    server.terms["stores"] = [kind for kind in EVENT_TYPES if kind != "gpu_error"]
    nvml_agent.start()
    nvml.raise_xids(0, 79)
    server.run("r", ["true"], gpu_uuids=nvml.uuids[:1])
    assert [event.type for event in server.events()] == ["started", "exited"]
    assert max(server.reports) == 3


async def test_an_error_that_goes_on_is_reported_again_after_a_while(tmp_path):
    class Crashing:
        def symptoms(self):
            return Symptoms([GpuError(uuid="GPU-a", kind="xid", xid=13)], {})

    now_s, reported_at_s = 0, []
    watch = health.Health(Crashing(), tmp_path, lambda error: reported_at_s.append(now_s), lambda: now_s)
    watching = asyncio.create_task(watch.keep_watch())
    for now_s in (0, 1, health.QUIET_S - 1, health.QUIET_S, health.QUIET_S + 1):  # noqa: B007 (it is the clock)
        await watch.catch_up()
    watching.cancel()
    assert reported_at_s == [0, health.QUIET_S]
