import gzip
import io
import subprocess
import tarfile

import pytest

from gpuaas.common.errors import Invalid
from provisioning.uploads import archives
from tests.uploads.archives import archive, entry, tar

SOUND = archive(entry("a", b"a" * 5000), entry("b", b"b"))
TWO = tar(entry("a"), entry("b"))
LINK = entry("link", type=tarfile.SYMTYPE, linkname="/etc")
UNSOUND = {
    "empty": (b"", "not a whole tar archive"),
    "not compressed": (TWO, "Not a gzipped file"),
    "not a tar": (gzip.compress(b"print(1)\n" * 100), "not a whole tar archive"),
    "cut short": (SOUND[:-6], "ended before"),
    "a wrong sum": (SOUND[:-8] + b"\0\0\0\0" + SOUND[-4:], "CRC check failed"),
    "a damaged header": (gzip.compress(TWO[:520] + b"x" + TWO[521:]), "damaged header"),
    "endless padding": (gzip.compress(TWO + bytes(1 << 20)), "data after its end"),
    "an endless header": (archive(entry("a", pax_headers={"comment": "x" * (1 << 20)})), "overlong header"),
    "many long headers": (archive(*(entry(name, pax_headers={"a": "x" * 30_000}) for name in "abcd")), "overlong"),
    "many attributes": (archive(entry("a", pax_headers={f"a{number}": "" for number in range(99)})), "overlong"),
    "absolute": (archive(entry("/etc/passwd")), "'/etc/passwd' leads out"),
    "upwards": (archive(entry("a/../../b")), "leads out"),
    "through a link": (archive(LINK, entry("link/passwd")), "inside something that is not a folder"),
    "deep through a link": (archive(LINK, entry("link/ssh/keys/a")), "inside something that is not a folder"),
    "over a link": (archive(LINK, entry("./link")), "twice"),
    "over a folder": (archive(entry("link/a"), LINK), "twice"),
    "a device": (archive(entry("null", type=tarfile.CHRTYPE)), "not a plain file"),
    "a hard link": (archive(entry("a"), entry("b", type=tarfile.LNKTYPE, linkname="a")), "not a plain file"),
    "a long name": (archive(entry("é" * 200)), "a name that no file can have"),
}


@pytest.mark.parametrize("case", UNSOUND)
def test_an_unsound_archive_is_refused_with_the_cause(case):
    data, cause = UNSOUND[case]
    with pytest.raises(Invalid, match=cause):
        archives.check_archive(io.BytesIO(data))


@pytest.mark.parametrize(("limit", "cause"), [("MAX_UPLOAD_FILES", "1 files"), ("MAX_UNPACKED_BYTES", "unpack to")])
def test_what_unpacks_to_too_much_is_refused(monkeypatch, limit, cause):
    archives.check_archive(io.BytesIO(SOUND))
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(Invalid, match=cause):
        archives.check_archive(io.BytesIO(SOUND))


def test_what_tar_itself_makes_is_sound(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / ("long" * 50)).write_bytes(bytes(1 << 20))
    (tmp_path / "link").symlink_to("src")
    made = subprocess.run(["tar", "czf", "-", "."], cwd=tmp_path, capture_output=True, check=True).stdout
    archives.check_archive(file := io.BytesIO(made))
    assert file.tell() == len(made)


def test_long_names_and_exact_times_on_every_file_are_sound():
    members = (entry("deep/" * 200 + str(number), bytes(number * 7), mtime=0.5) for number in range(500))
    archives.check_archive(io.BytesIO(archive(*members)))
