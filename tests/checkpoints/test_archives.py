"""A folder's way into an archive, and back."""

import io
import os
import stat
import tarfile

import pytest

from gpuaas.agent.checkpoints import folder, packing, unpacking
from gpuaas.agent.checkpoints.folder import MAX_DEPTH, Unsettled, fingerprint, look
from gpuaas.agent.checkpoints.packing import pack
from gpuaas.agent.checkpoints.unpacking import Damaged, unpack
from gpuaas.agent.errors import AgentError


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def target(tmp_path):
    (tmp_path / "target").mkdir()
    return tmp_path / "target"


@pytest.fixture
def outside(tmp_path):
    """A folder of the node's, which must be neither read nor changed."""
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("the node's own")
    yield outside
    assert {each.name: each.read_text() for each in outside.iterdir()} == {"secret": "the node's own"}
    assert (outside / "secret").stat().st_nlink == 1


def contents(root):
    return {
        path: (status.st_mode, link or (stat.S_ISREG(status.st_mode) and root.joinpath(*path).read_bytes()))
        for path, status, link in look(root)
    }


def archive(*members):
    """Each is a name, a type and a link's target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, link, 0o6777
            member.size = 3 if kind == tarfile.REGTYPE else 0
            tar.addfile(member, io.BytesIO(b"new"))
    return iter([buffer.getvalue()])


@pytest.mark.parametrize("part_bytes", [512, 1000, 1 << 20])
def test_a_folder_comes_back_as_it_was(source, target, monkeypatch, part_bytes):
    monkeypatch.setattr(packing, "PART_BYTES", part_bytes)
    deep = source.joinpath(*["d"] * (MAX_DEPTH - 1))
    deep.mkdir(parents=True)
    (source / "empty").mkdir()
    (source / "latest").symlink_to("d/d")
    (deep / "weights").write_bytes(os.urandom(5000))
    for name in ("n" * 255, "é\n x", os.fsdecode(b"\xff"), "-rf"):
        (source / name).touch(0o750)
    os.utime(source / "-rf", (1000, 1000))
    parts = list(pack(source, look(source)))
    unpack(iter(parts), target)
    assert contents(target) == contents(source)
    assert len(contents(target)) == MAX_DEPTH + 6
    assert (target / "-rf").stat().st_mtime == 1000
    assert 0 < min(map(len, parts)) <= max(map(len, parts)) <= part_bytes


def test_drafts_and_special_files_are_left_out_and_change_nothing(source):
    (source / "step").write_text("1")
    before = fingerprint(look(source))
    os.mkfifo(source / "pipe")
    (source / "next.tmp").mkdir()
    with (source / "next.tmp/weights").open("w"):
        assert fingerprint(look(source)) == before
    (source / "next.tmp").rename(source / "next")
    assert [entry.path for entry in look(source)] == [("next",), ("next", "weights"), ("step",)]


def test_links_are_saved_as_links(source, outside):
    (source / "file").symlink_to(outside / "secret")
    (source / "folder").symlink_to(outside)
    assert b"the node's own" not in b"".join(pack(source, look(source)))
    assert [entry.link_target for entry in look(source)] == [str(outside / "secret"), str(outside)]


def test_a_file_that_is_open_for_writing_is_named(source):
    with (source / "weights").open("w"), pytest.raises(Unsettled, match="'weights' was open for writing"):
        look(source)
    with (source / "weights").open():
        assert len(look(source)) == 1


@pytest.mark.parametrize("change", ["grown", "deleted", "replaced", "file becomes link", "folder becomes link"])
def test_a_change_after_the_look_calls_the_archive_off(source, outside, change):
    (source / "model").mkdir()
    (file := source / "model/secret").write_text("fourteen bytes")
    entries = look(source)
    if change == "grown":
        file.write_text("more than fourteen bytes")
    else:
        file.rename(source / "old")
    if change == "replaced":
        file.write_text("fourteen again")
    elif change == "file becomes link":
        file.symlink_to(outside / "secret")
    elif change == "folder becomes link":
        file.parent.rmdir()
        file.parent.symlink_to(outside)
    with pytest.raises(Unsettled, match="'model/secret' kept changing"):
        next(pack(source, entries))


def test_a_file_that_is_renamed_over_while_it_is_read_is_saved_whole(source, target, monkeypatch):
    monkeypatch.setattr(packing, "PART_BYTES", 1 << 20)
    (source / "weights").write_bytes(old := os.urandom(3 << 20))
    parts = pack(source, look(source))
    first = next(parts)
    (source / "weights.tmp").write_text("new")
    (source / "weights.tmp").replace(source / "weights")
    unpack(iter([first, *parts]), target)
    assert (target / "weights").read_bytes() == old


def test_too_many_entries_or_levels_are_refused(source, target, monkeypatch):
    source.joinpath(*["d"] * (MAX_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(AgentError, match="more than 16 levels deep"):
        look(source)
    monkeypatch.setattr(folder, "MAX_ENTRIES", 2)
    with pytest.raises(AgentError, match="more than 2 entries"):
        look(source)
    monkeypatch.setattr(unpacking, "MAX_ENTRIES", 2)
    with pytest.raises(Damaged, match="too many entries"):
        unpack(archive(*((name, tarfile.REGTYPE, "") for name in "abc")), target)


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/secret", tarfile.REGTYPE, "")],
        [("{outside}/secret", tarfile.REGTYPE, "")],
        [("a", tarfile.DIRTYPE, ""), ("a/../../outside/new", tarfile.REGTYPE, "")],
        [("a", tarfile.SYMTYPE, "{outside}"), ("a/new", tarfile.REGTYPE, "")],
        [("a", tarfile.SYMTYPE, "{outside}"), ("a", tarfile.DIRTYPE, "")],
        [("a", tarfile.SYMTYPE, "{outside}/secret"), ("a", tarfile.REGTYPE, "")],
        [("a", tarfile.LNKTYPE, "{outside}/secret")],
        [("a", tarfile.CHRTYPE, "")],
        [("a", tarfile.FIFOTYPE, "")],
        [("missing/a", tarfile.REGTYPE, "")],
        [("é\0b", tarfile.REGTYPE, "")],
        [("n" * 300, tarfile.REGTYPE, "")],
    ],
    ids=lambda members: " then ".join(f"{kind.decode()}:{name[:20]!a}" for name, kind, _ in members),
)
def test_an_odd_archive_is_damaged_and_touches_nothing_outside(target, outside, members):
    filled = [(name.format(outside=outside), kind, link.format(outside=outside)) for name, kind, link in members]
    with pytest.raises(Damaged):
        unpack(archive(*filled), target)


@pytest.mark.parametrize("kept_bytes", [0, 100, 513])
def test_an_archive_that_is_cut_short_is_damaged(target, kept_bytes):
    with pytest.raises(Damaged, match="malformed"):
        unpack(iter([next(archive(("a", tarfile.REGTYPE, "")))[:kept_bytes]]), target)


def test_nothing_comes_back_set_uid(target):
    unpack(archive(("a", tarfile.REGTYPE, ""), ("b", tarfile.DIRTYPE, "")), target)
    assert [stat.S_IMODE(entry.status.st_mode) for entry in look(target)] == [0o777, 0o777]
