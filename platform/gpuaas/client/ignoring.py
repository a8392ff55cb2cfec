"""Which files of a folder git would not ignore. Git itself is not needed."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import Pattern
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from gpuaas.client.errors import PackingFailed

IGNORE_FILES = (".gitignore", ".gpuaasignore")  # the second has the last word, and git does not read it
# pathspec lets a pattern match all that is below a match, so `!src` would bring back `src/debug.log`, as git does not.
# Both the pattern and the path get this last part, which no file has, and then only the path itself can match.
_END = "/\0"


@dataclass(frozen=True)
class _Rule:
    base: str  # the folder of its file, with a last slash
    pattern: Pattern
    only_folders: bool
    ignores: bool


def kept_entries(root: Path) -> Iterator[os.DirEntry[str]]:
    """In order of name, and each folder before what is in it. No link is followed. `root` must be resolved."""
    return _walk(root, _inherited(root))


def _walk(folder: Path, rules: Sequence[_Rule]) -> Iterator[os.DirEntry[str]]:
    rules = [*rules, *_own_rules(folder)]
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: os.fsencode(entry.name))
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name != ".git" and not _is_ignored(Path(entry.path), is_folder, rules):
            yield entry
            if is_folder:
                yield from _walk(Path(entry.path), rules)


def _inherited(root: Path) -> list[_Rule]:
    """From the repository around it, unless that ignores the very folder that was asked for."""
    chain = [root, *root.parents]
    top = next((folder for folder in chain if (folder / ".git").exists()), None)
    if top is None:
        return []
    rules = list(_read(top / ".git/info/exclude", top))
    for folder in reversed(chain[: chain.index(top)]):
        rules += _own_rules(folder.parent)
        if _is_ignored(folder, True, rules):
            return []
    return rules


def _is_ignored(path: Path, is_folder: bool, rules: Sequence[_Rule]) -> bool:
    text = _bytewise(path) + _END
    for rule in reversed(rules):
        if (is_folder or not rule.only_folders) and rule.pattern.match_file(text[len(rule.base) :]):
            return rule.ignores
    return False


def _bytewise(path: Path) -> str:
    """Git matches bytes, and not characters."""
    return os.fsencode(path.as_posix()).decode("latin-1")


def _own_rules(folder: Path) -> list[_Rule]:
    return [rule for name in IGNORE_FILES for rule in _read(folder / name, folder)]


def _read(file: Path, folder: Path) -> Iterator[_Rule]:
    if file.is_symlink() or not file.is_file():
        return
    text = file.read_bytes().removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if "\0" in text or re.search(r"\r[^\r\n]", text):  # git would ignore nothing, and secrets would be uploaded
        raise PackingFailed(f"{file} cannot be read, by git either. Save it as UTF-8, with LF or CRLF line ends.")
    for line in re.split(r"\r?\n|\r$", text):
        line = re.sub(r"(\\.)| +$", r"\1", line)  # trailing spaces go, unless they are escaped
        glob = line.removeprefix("!").removesuffix("/")
        if line.startswith("#") or not glob.strip("/"):
            continue
        glob = f"/{glob.removeprefix('/')}" if "/" in glob else f"/**/{glob}"
        try:
            pattern = GitIgnoreSpecPattern(re.sub(r"/\*\*$", "/**/*", glob) + _END)
        except (ValueError, re.error):
            continue  # as in git, a malformed pattern matches nothing
        yield _Rule(_bytewise(folder).rstrip("/") + "/", pattern, line.endswith("/"), not line.startswith("!"))
