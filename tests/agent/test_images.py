import threading

import pytest

from gpuaas.agent.container import images as images_module
from gpuaas.agent.container.engine import Engine
from gpuaas.agent.container.images import KEEP_UNUSED_S, KEEP_WHEN_SHORT_S, Images
from gpuaas.agent.errors import AgentError
from tests.agent.registry import ADDRESS, Registry
from tests.agent.waits import wait_for
from tests.rigs.podman import IMAGE


@pytest.fixture(scope="session")
def registry(rig):
    registry = Registry(rig)
    yield registry
    registry.stalled.set()


def test_images_are_pulled_and_failures_give_the_registrys_reason(server, container_agent, registry):
    container_agent.start()
    server.assign("slow", ["true"], image=f"{ADDRESS}/slow:latest")
    missing = server.run("missing", ["true"], image=f"{ADDRESS}/absent:latest")
    assert missing.detail.startswith(f"Could not pull {ADDRESS}/absent:latest")
    assert "nobody pushed that here" in missing.detail

    wait_for(lambda: server.events("slow", "preparing"))
    server.stop("slow")
    assert server.exited("slow").exit_code is None
    assert server.events(kind="started") == []

    for version in ("1", "2"):
        image = registry.push("app", version)
        server.run(version, "echo $VERSION", image=image)
        assert server.events(version)[0].detail == f"Pulling {image}"
        assert server.log(version) == f"app-{version}\n"


def test_only_unused_images_that_the_agent_pulled_are_pruned(rig, registry, tmp_path, monkeypatch):
    now_s = 0

    def images():
        return Images(Engine(rig.engine), tmp_path / "images.json", lambda: now_s)

    def tags():
        return {tag for image in rig.api.images() for tag in image["RepoTags"] or []}

    monkeypatch.setattr(images_module, "SHORT_DISK_SHARE", 0)
    old, used, adopted, recent = (registry.push(name, "1") for name in ("old", "used", "adopted", "recent"))
    for reference in (old, used, adopted):
        images().pull(reference, threading.Event())
    rig.api.tag(adopted, "localhost/operators", "copy")
    rig.api.create_container(used, ["true"])
    now_s = KEEP_UNUSED_S
    images().pull(recent, threading.Event())
    assert not images().needs_pull(IMAGE)
    before = tags()

    now_s += KEEP_WHEN_SHORT_S + 1
    images().prune()
    assert before - tags() == {old, adopted}

    monkeypatch.setattr(images_module, "SHORT_DISK_SHARE", 1)
    images().prune()
    assert before - tags() == {old, adopted, recent}
    assert {IMAGE, used, "localhost/operators:copy"} <= tags()
    rig.remove_containers()


@pytest.mark.parametrize("reference", ["oci:/srv/image", "a/../b", "a?b", ""])
def test_a_reference_names_an_image_and_nothing_else(reference, tmp_path):
    images = Images(Engine(f"unix://{tmp_path}/absent.sock"), tmp_path / "images.json")
    with pytest.raises(AgentError, match="not an image reference"):
        images.needs_pull(reference)
