import pytest

from gpuaas.common import file_store as module
from gpuaas.common.file_store import StoreFull, file_store


def test_files_are_written_replaced_and_deleted_by_folder(stored):
    store = file_store()
    for name, data in [("a/1/x", b"old"), ("a/1/x", b"new"), ("a/1/y", b"y"), ("a/10/x", b"kept")]:
        store.write(name, data)
    assert (store.read("a/1/x"), stored()) == (b"new", ["a/1/x", "a/1/y", "a/10/x"])
    for _ in range(2):
        store.delete_folder("a/1")
    assert stored() == ["a/10/x"]
    with pytest.raises(FileNotFoundError):
        store.read("a/1/x")


def test_a_local_store_leaves_room_for_the_database(local, monkeypatch):
    monkeypatch.setattr(module, "RESERVE_BYTES", 1 << 60)
    with pytest.raises(StoreFull, match="GiB is free in"):
        file_store().write("a/x", b"x")
    assert local() == []


def test_s3_keeps_to_its_prefix(s3):
    file_store().write("a/x", b"x")
    assert s3.keys == ["install/a/x"]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("S3_BUCKET", "no-such-bucket", "NoSuchBucket"),
        ("S3_SECRET_ACCESS_KEY", "", "GPUAAS_S3_SECRET_ACCESS_KEY go together"),
        ("S3_ENDPOINT_URL", "127.0.0.1", "GPUAAS_S3_ENDPOINT_URL must be an address"),
    ],
)
def test_a_wrong_setting_is_named_and_is_not_taken_for_a_missing_file(s3, settings, name, value, cause):
    setattr(settings, name, value)
    with pytest.raises(OSError, match=cause) as raised:
        file_store().read("a/x")
    assert not isinstance(raised.value, FileNotFoundError)
