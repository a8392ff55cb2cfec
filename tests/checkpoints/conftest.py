import os

import pytest

from gpuaas.common import file_store
from tests.rigs.s3 import s3_rig


@pytest.fixture
def local(settings, tmp_path):
    """A function that lists the store's files."""
    root = settings.FILES_DIR = tmp_path / "files"
    return lambda: sorted(str(each.relative_to(root)) for each in root.rglob("*") if each.is_file())


@pytest.fixture
def s3(settings, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with s3_rig() as rig:
        for name, value in rig.settings.items():
            setattr(settings, name, value)
        yield rig
    file_store._s3_client.cache_clear()


@pytest.fixture(params=["local", "s3"])
def stored(request):
    """The same function, with each kind of store in turn."""
    store = request.getfixturevalue(request.param)
    return store if request.param == "local" else lambda: [key.removeprefix("install/") for key in store.keys]
