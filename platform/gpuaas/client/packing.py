"""Turns a working folder into the archive that `POST uploads` takes. The same files give the same bytes."""

import gzip
import heapq
import os
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from gpuaas.client.errors import PackingFailed
from gpuaas.client.ignoring import IGNORE_FILES, kept_entries
from gpuaas.client.profile import profile_path
from gpuaas.protocol.uploads import MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES

_MODIFIED_S = 946_684_800  # the year 2000. Building a wheel fails on files from before 1980.
_OR_NOTHING = "`gpuaas run --no-upload` sends nothing."


@dataclass(frozen=True)
class Archive:
    file: IO[bytes]
    size_bytes: int
    files: int
    dangling_links: list[str]  # they lead out of the folder, so their targets are not in the archive

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        while chunk := self.file.read(1 << 20):
            yield chunk


@contextmanager
def packed(folder: str | os.PathLike[str] = ".") -> Iterator[Archive]:
    """Leaves out `.git`, what `.gitignore` and `.gpuaasignore` name, and sockets, pipes and devices."""
    root = Path(folder).resolve()
    with TemporaryFile() as file:
        try:
            members = _members(root)
            _write(root, members, file)
        except OSError as error:
            cause = f"{error.filename or root}: {error.strerror or 'a file changed while it was read'}"
            raise PackingFailed(f"Cannot pack {cause}. To leave a file out, name it in {IGNORE_FILES[1]}.") from error
        links = [each.name for each in members if each.issym() and _leads_out(each)]
        yield Archive(file, file.tell(), sum(not each.isdir() for each in members), links)


def _members(root: Path) -> list[tarfile.TarInfo]:
    members = []
    keys = {str(path.resolve()) for path in (Path.home() / ".ssh", profile_path())}
    for entry in kept_entries(root):
        if entry.path in keys:
            raise PackingFailed(
                f"{root} is not uploaded, since your keys are in it: {entry.path}. "
                f"Go to a project's folder, or name that in {IGNORE_FILES[1]}. {_OR_NOTHING}"
            )
        status = entry.stat(follow_symlinks=False)
        member = tarfile.TarInfo(Path(entry.path).relative_to(root).as_posix())
        member.mtime, member.mode = _MODIFIED_S, 0o755
        if stat.S_ISDIR(status.st_mode):
            member.type = tarfile.DIRTYPE
        elif stat.S_ISLNK(status.st_mode):
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(entry.path)  # noqa: PTH115, as it is spelt
        elif stat.S_ISREG(status.st_mode):
            member.size, member.mode = status.st_size, 0o755 if status.st_mode & stat.S_IXUSR else 0o644
        else:
            continue
        members.append(member)
        if len(members) > MAX_UPLOAD_FILES:
            raise _too_large(root, f"has more than {MAX_UPLOAD_FILES:,} files", members, by_count=True)
    if sum(each.size for each in members) > MAX_UNPACKED_BYTES:
        raise _too_large(root, f"is larger than {MAX_UNPACKED_BYTES >> 20:,} MiB", members)
    return members


def _write(root: Path, members: list[tarfile.TarInfo], file: IO[bytes]) -> None:
    with (
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", encoding="utf-8") as archive,
    ):
        for member in members:
            if member.isreg():
                with (root / member.name).open("rb") as content:
                    archive.addfile(member, content)
            else:
                archive.addfile(member)
            if file.tell() > MAX_UPLOAD_BYTES:
                break
    if file.tell() > MAX_UPLOAD_BYTES:
        raise _too_large(root, f"is larger than {MAX_UPLOAD_BYTES >> 20:,} MiB when compressed", members)


def _leads_out(link: tarfile.TarInfo) -> bool:
    return os.path.normpath(Path(link.name).parent / link.linkname).split("/")[0] in ("", "..")


def _too_large(root: Path, cause: str, members: list[tarfile.TarInfo], *, by_count: bool = False) -> PackingFailed:
    """Names the largest files, and the largest of the top folders."""
    weights = {} if by_count else {each.name: each.size for each in members if each.size}
    for member in members:
        top, slash, _ = member.name.partition("/")
        if slash:
            weights[f"{top}/"] = weights.get(f"{top}/", 0) + (1 if by_count else member.size)
    failure = PackingFailed(f"{root} {cause}, which is too much to upload. The most is in:")
    for name in heapq.nlargest(8, weights, key=weights.__getitem__):
        amount = f"{weights[name]:,} files" if by_count else f"{weights[name] / (1 << 20):,.1f} MiB"
        failure.add_note(f"{amount:>14}  {name}")
    failure.add_note(f"Name them in {' or '.join(IGNORE_FILES)}, one a line. Keep data and weights on a volume.")
    failure.add_note(_OR_NOTHING)
    return failure
