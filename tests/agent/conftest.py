import pytest

from tests.agent.agent_process import AgentProcess
from tests.agent.fake_server import FakeServer
from tests.agent.metadata import Metadata
from tests.rigs.nvml import StubNvml
from tests.rigs.podman import podman_rig


@pytest.fixture
def server():
    server = FakeServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def rig():
    with podman_rig() as rig:
        yield rig


@pytest.fixture
def process_agent(server, tmp_path):
    """Not started yet."""
    agent = AgentProcess(server, tmp_path / "state")
    yield agent
    agent.close()


@pytest.fixture
def container_agent(server, tmp_path, rig):
    """Not started yet."""
    rig.forward(server.port)
    agent = AgentProcess(server, tmp_path / "state", ["--engine", rig.engine], prefix=rig.enter, env=rig.agent_env)
    yield agent
    agent.close()
    rig.remove_containers()


@pytest.fixture
def nvml(tmp_path):
    return StubNvml(tmp_path / "nvml", gpus=4)


@pytest.fixture
def nvml_agent(server, tmp_path, nvml):
    """Not started yet. Its ranks are plain processes on the stub's GPUs."""
    agent = AgentProcess(server, tmp_path / "state", ["--runtime", "process"], env=nvml.programs_env)
    yield agent
    agent.close()


@pytest.fixture(params=["process", "container"])
def agent(request):
    """Started, with each runtime in turn."""
    return request.getfixturevalue(f"{request.param}_agent").start()


@pytest.fixture
def metadata():
    metadata = Metadata()
    yield metadata
    metadata.close()
