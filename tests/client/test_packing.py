import os
import random
import subprocess
import tarfile

import pytest

from gpuaas.client import PackingFailed, packing
from provisioning.uploads.archives import check_archive

NAMES = ["a", "b", "a.log", "#c", "!d", "e f", "g ", "[h]", "é"]
PARTS = [*"ab**", "**", "**", "*.log", "a*", "?", "[ab]", "[!a]", r"\#c", "#c", r"\!d", "e f", r"g\ ", "g ", "é"]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def members(folder):
    with packing.packed(folder) as archive:
        archive.file.seek(0)
        check_archive(archive.file)
        archive.file.seek(0)
        return {each.name: each for each in tarfile.open(fileobj=archive.file) if not each.isdir()}


def git(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, check=True).stdout.decode()


def grow(folder, dice, depth=0):
    folder.mkdir()
    patterns = [
        dice.choice(["", "", "!"]) + dice.choice(["", "", "/"])
        + "/".join(dice.choices(PARTS, k=dice.choice([1, 1, 2, 3]))) + dice.choice(["", "", "/", "  "])
        for _ in range(dice.randrange(5))
    ]  # fmt: skip
    write(folder, {".gitignore": dice.choice(["", "\ufeff"]) + dice.choice(["\n", "\r\n"]).join(patterns)})
    for name in dice.sample(NAMES, 5):
        if depth < 3 and dice.random() < 0.4:
            grow(folder / name, dice, depth + 1)
        else:
            (folder / name).touch()


def test_random_trees_are_packed_as_git_would_add_them(tmp_path):
    write(tmp_path, {".gitignore": "unclosed[\ntrailing\\\n/\n!\n"})
    for seed in range(40):
        grow(tmp_path / str(seed), random.Random(seed))
    outside_a_repository = set(members(tmp_path))
    git(tmp_path, "init")
    added = set(git(tmp_path, "ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1])
    assert outside_a_repository == set(members(tmp_path)) == added
    assert 300 < len(added) < sum(each.is_file() for each in tmp_path.rglob("*")) - 300


def test_a_folder_in_a_repository_inherits_its_rules_unless_they_ignore_it(tmp_path):
    write(tmp_path, {".git/info/exclude": "*.tmp", ".gitignore": "/src/*.env\nscratch", "scratch/a.tmp": ""})
    write(tmp_path / "src", {"a.py": "", "a.env": "", "a.tmp": "", "b.env": "", ".gpuaasignore": "!b.env\n.gp*"})
    assert list(members(tmp_path / "src")) == ["a.py", "b.env"]
    assert list(members(tmp_path / "scratch")) == ["a.tmp"]


def test_the_same_files_give_the_same_bytes(tmp_path):
    write(tmp_path / "one", {"a": "1", "b/c": "2"})
    write(tmp_path / "two", {"b/c": "2", "a": "1"})
    os.utime(tmp_path / "two/a", (1, 1))
    (tmp_path / "two/a").chmod(0o600)
    with packing.packed(tmp_path / "one") as one, packing.packed(tmp_path / "two") as two:
        assert b"".join(one) == b"".join(two)


def test_links_are_kept_as_links_and_odd_files_are_handled(tmp_path):
    write(tmp_path, {"outside/secret": "", "in/run.sh": "", "in/sub/.git": "", "in/\udcff": ""})
    root = tmp_path / "in"
    (root / "run.sh").chmod(0o700)
    (root / "twin").hardlink_to(root / "run.sh")
    (root / "data").symlink_to("../outside")
    (root / "sub/near").symlink_to("../run.sh")
    os.mkfifo(root / "pipe")
    found = members(root)
    assert list(found) == ["data", "run.sh", "sub/near", "twin", "\udcff"]
    assert (found["data"].linkname, found["run.sh"].mode) == ("../outside", 0o755)
    with packing.packed(root) as archive:
        assert archive.dangling_links == ["data"]


@pytest.mark.parametrize("limit", ["MAX_UPLOAD_BYTES", "MAX_UNPACKED_BYTES"])
def test_too_much_names_the_largest_files_and_the_remedy(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(packing, limit, 1 << 20)
    write(tmp_path, {"a.py": "a", "runs/last.ckpt": random.Random(1).randbytes(2 << 20)})
    with pytest.raises(PackingFailed, match=r"(?s)larger than 1 MiB.*2\.0 MiB  runs/last.ckpt.*\.gitignore"):
        members(tmp_path)


def test_too_many_files_names_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MAX_UPLOAD_FILES", 5)
    write(tmp_path, {f"venv/{number}": "" for number in range(9)})
    with pytest.raises(PackingFailed, match="5 files  venv/"):
        members(tmp_path)


@pytest.mark.parametrize("content", [".env\n".encode("utf-16"), b"*.log\r.env\r"])
def test_an_ignore_file_that_git_cannot_read_stops_the_upload(tmp_path, content):
    write(tmp_path, {".gitignore": content, ".env": "secret"})
    with pytest.raises(PackingFailed, match="Save it as UTF-8"):
        members(tmp_path)


@pytest.mark.parametrize("key", [".ssh/id_ed25519", ".config/gpuaas/profile.json"])
def test_a_home_folder_is_not_packed_with_its_owners_keys(tmp_path, monkeypatch, key):
    monkeypatch.setenv("HOME", str(home := tmp_path / "me"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    write(home, {key: "secret", "project/a.py": ""})
    for folder in (home, tmp_path):
        with pytest.raises(PackingFailed, match=r"your keys are in it.*--no-upload"):
            members(folder)
    write(home, {".gpuaasignore": ".*"})
    assert list(members(home)) == ["project/a.py"]
