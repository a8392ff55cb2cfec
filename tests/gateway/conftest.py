from pathlib import Path

import pytest

from tests.rigs.openssh import OpenSsh
from tests.rigs.workbench import WITH_TOOLS, workbench


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    with workbench(tmp_path_factory.mktemp("node")) as bench:
        yield bench
        assert "Traceback" not in bench.stack.output
        assert bench.stack.audit().returncode == 0


@pytest.fixture(scope="package")
def me(bench, tmp_path_factory):
    return OpenSsh.enrolled(tmp_path_factory.mktemp("home"), bench.api)


@pytest.fixture(scope="package")
def box(bench, me):
    """Its web server listens on port 7000 of its localhost, and nothing on 7001."""
    command = ["python", "-c", Path(__file__).with_name("mirror.py").read_text()]
    box = bench.launch(name="box", command=command, env={"COLOUR": "teal"}, ports=[7000, 7001], **WITH_TOOLS)
    me.sh(box, "until nc -w 1 127.0.0.1 7000 </dev/null; do sleep 0.1; done")
    return box
