import base64
import subprocess
import threading

import pytest

from gpuaas.agent.container import images as images_module
from gpuaas.agent.container.engine import Engine
from gpuaas.agent.container.images import KEEP_UNUSED_S, KEEP_WHEN_SHORT_S, Images
from gpuaas.agent.errors import AgentError
from gpuaas.protocol.node import RegistryLogin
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
    wait_for(lambda: {IMAGE, image} <= set(server.inventory.images), lambda: server.inventory.images)


def test_a_private_image_runs_only_for_tenants_whom_the_registry_lets_in(server, container_agent, rig, registry):
    image = registry.push("private", "1")
    registry.logins = {"acme:pass-of-acme", "friend:pass-of-friend"}
    acme, friend, wrong = (RegistryLogin(username=name, password=f"pass-of-{name}") for name in ("acme", "friend", "x"))
    container_agent.start()
    assert server.run("acme", ["true"], image=image, login=acme).exit_code == 0
    container_agent.end()
    container_agent.start()

    cached = rig.api.inspect_image(image)
    for index, name in enumerate([image, cached["RepoDigests"][0], cached["Id"], cached["Id"][7:19]]):
        refused = server.run(f"r{index}", ["true"], image=name, tenant_id="other", login=wrong if index == 1 else None)
        assert refused.detail.startswith("Could not pull")
    assert server.run("friend", ["true"], image=image, tenant_id="friend", login=friend).exit_code == 0
    registry.logins = set()
    assert server.run("again", ["true"], image=image, login=acme).exit_code == 0


def test_no_password_reaches_the_disk_and_no_secret_stays_there(server, container_agent, rig, registry):
    def files_with(text):
        search = ["grep", "-rlaF", "--devices=skip", text, container_agent.state_dir, rig.folder, "/run"]
        return subprocess.run([*rig.enter, *search], capture_output=True, text=True).stdout.split()

    registry.logins = {"acme:open-sesame"}
    login, env = RegistryLogin(username="acme", password="open-sesame"), {"KEY": "hush-hush" * 4000}
    container_agent.start()
    server.assign("r", "sleep 600", image=registry.push("private", "3"), login=login, env=env)
    server.started("r")
    assert files_with("hush-hush")
    assert files_with("open-sesame") == files_with(base64.b64encode(b"acme:open-sesame")) == []
    server.stop("r", 0)
    server.exited("r")
    assert files_with("hush-hush") == []


def test_a_pull_that_was_called_off_leaves_a_private_image_private(rig, registry, tmp_path):
    image = registry.push("private", "2")
    registry.logins = {"acme:pass"}
    login, called_off = RegistryLogin(username="acme", password="pass"), threading.Event()
    called_off.set()
    images = Images(Engine(rig.engine), tmp_path / "images.json")
    images.pull(image, called_off, "acme", login)
    rig.api.pull(image, auth_config=login.model_dump())  # as an engine that carries on does
    image_id = rig.api.inspect_image(image)["Id"]

    assert images.needs_pull(image_id, "other")
    images.prune()
    with pytest.raises(AgentError):
        images.admit(image, "other")
    images.prune(everything=True)
    assert image_id not in {each["Id"] for each in rig.api.images()}


def test_only_unused_images_that_the_agent_pulled_are_pruned(rig, registry, tmp_path, monkeypatch):
    now_s = 0

    def images():
        return Images(Engine(rig.engine), tmp_path / "images.json", lambda: now_s)

    def tags():
        return {tag for image in rig.api.images() for tag in image["RepoTags"] or []}

    monkeypatch.setattr(images_module, "SHORT_DISK_SHARE", 0)
    old, used, adopted, recent = (registry.push(name, "1") for name in ("old", "used", "adopted", "recent"))
    for reference in (old, used, adopted):
        images().pull(reference, threading.Event(), "acme", None)
    rig.api.tag(adopted, "localhost/operators", "copy")
    rig.api.create_container(used, ["true"])
    now_s = KEEP_UNUSED_S
    images().pull(recent, threading.Event(), "acme", None)
    assert not images().needs_pull(IMAGE, "acme")
    before = tags()

    now_s += KEEP_WHEN_SHORT_S + 1
    pruning = images()
    assert set(pruning.listing.names()) >= before
    pruning.prune()
    assert before - tags() == before - set(pruning.listing.names()) == {old, adopted}

    monkeypatch.setattr(images_module, "SHORT_DISK_SHARE", 1)
    images().prune()
    assert before - tags() == {old, adopted, recent}
    assert {IMAGE, used, "localhost/operators:copy"} <= tags()
    rig.remove_containers()


@pytest.mark.parametrize("reference", ["oci:/srv/image", "a/../b", "a?b", ""])
def test_a_reference_names_an_image_and_nothing_else(reference, tmp_path):
    images = Images(Engine(f"unix://{tmp_path}/absent.sock"), tmp_path / "images.json")
    with pytest.raises(AgentError, match="not an image reference"):
        images.needs_pull(reference, "acme")
