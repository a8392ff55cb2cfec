"""The demo's cloud is a folder. Its provider writes a machine's files, and its host runs an agent for each machine."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

BOOT_S = 12
NOTICE_S = 20


@dataclass(frozen=True)
class Build:
    """All that it takes to start a machine's agent."""

    join_token: str
    spot: bool
    agent_args: list[str]


@dataclass(frozen=True)
class Slot:
    """One machine. Each file is a step in its life, and is never taken back, so both sides can repeat themselves."""

    folder: Path

    @classmethod
    def all_in(cls, root: Path) -> list["Slot"]:
        return [cls(each.parent) for each in sorted(root.glob("*/build.json"))]

    def create(self, build: Build) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.has("build.json"):
            (draft := self.folder / "build.new").write_text(json.dumps(asdict(build)))
            draft.replace(self.folder / "build.json")

    def build(self) -> Build:
        return Build(**json.loads((self.folder / "build.json").read_text()))

    def mark(self, step: str) -> None:
        """The steps are "noticed", "ending" and "ended"."""
        if self.has("build.json") and not self.has(step):
            (self.folder / step).touch()

    def has(self, step: str) -> bool:
        return (self.folder / step).exists()

    def age_s(self, step: str) -> float:
        return time.time() - (self.folder / step).stat().st_mtime
