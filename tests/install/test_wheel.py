"""The wheel, installed in an environment that cannot see the checkout or the development tools."""

import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.rigs.stack import Stack

CHECKOUT = Path(__file__).parents[2]
VENDORED = {
    "htmx.min.js",
    "uplot.min.js",
    "uplot.min.css",
    "xterm.js",
    "xterm.css",
    "xterm-addon-fit.js",
    "inter.woff2",
}


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *args], check=True)


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_template_and_the_third_party_files_with_their_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        assert not [name for name in VENDORED if b"sourceMappingURL" in archive.read(f"frontend/static/vendor/{name}")]
    templates = {f"frontend/templates/{path}" for path in files_under(CHECKOUT / "frontend/templates")}
    assert templates
    assert templates <= names
    assert len([name for name in names if name.startswith("frontend/static/vendor/licenses/")]) == 5


def test_the_installed_wheel_runs_the_demo_and_serves_every_browser_file(wheel, tmp_path):
    uv("venv", "--python", sys.executable, tmp_path)
    uv("pip", "install", "--python", tmp_path, "--constraints", CHECKOUT / "requirements.lock", wheel)
    static = CHECKOUT / "frontend/static"

    with (
        Stack(gpuaas=[str(tmp_path / "bin/gpuaas")], env={"PYTHONPATH": ""}) as stack,
        httpx.Client(base_url=stack.url, follow_redirects=True, trust_env=False) as browser,
    ):
        page = browser.get(stack.link)
        assert page.status_code == 200
        assert "/static/" in page.text
        for path in files_under(static):
            assert browser.get(f"/static/{path}").content == (static / path).read_bytes(), path
        api = stack.client(next(iter(stack.demo["tenants"].values())))
        stack.wait_for(lambda: any(offer["available"] for offer in api.get("offers").json()["results"]), "a node")
        assert "Traceback" not in stack.output
