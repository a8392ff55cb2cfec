"""A volume in containers, through a real install."""

import pytest

from tests.rigs.linked_nodes import real_install


@pytest.fixture
def install():
    with real_install(nodes=1) as install:
        yield install


def test_a_file_survives_stop_start_terminate_and_a_new_launch(install):
    api, [rig] = install.api, install.rigs
    install.operator.patch("operator/volume-types/local", json={"price_micros_per_gib_hour": 100}).raise_for_status()
    volume = api.post("volumes", json={"name": "data", "size_gib": 1}).raise_for_status().json()["id"]
    script = "echo x >> /data/n; echo start $(wc -l < /data/n); sleep 600"

    first = install.launch(script, volumes={"data": "/data"})
    install.log_with(first, "start 1")
    api.post(f"workloads/{first}/stop")
    install.reach(first, "stopped")
    api.post(f"workloads/{first}/start")
    install.log_with(first, "start 2")
    api.delete(f"workloads/{first}")
    install.reach(first, "terminated")

    api.patch(f"volumes/{volume}", json={"size_gib": 2}).raise_for_status()
    script = (
        "wc -l < /data/n; df -m /data | awk 'END {print int($2 / 1000 + 0.5)}'; head -c 7340032 /dev/zero > /data/big"
    )
    second = install.launch(script, kind="job", volumes={"data": "/data"})
    install.reach(second, "succeeded")
    assert install.log_with(second, "\n").split() == ["2", "2"]
    assert api.get(f"volumes/{volume}").json()["used_mib"] == 7

    api.delete(f"volumes/{volume}").raise_for_status()
    install.stack.wait_for(lambda: not api.get("volumes").json()["results"], "the volume to be erased")
    assert list((rig.folder / "state/volumes").iterdir()) == []
    assert install.stack.audit().returncode == 0
