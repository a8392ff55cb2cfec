"""What a shim leaves on disk."""

import json
from pathlib import Path
from typing import NamedTuple

from gpuaas.agent.clock import Moment
from gpuaas.agent.files import save_json


class Status(NamedTuple):
    started: Moment | None = None
    ran_ms: int = 0  # until `ended`, how long the rank is known to have run
    ended: bool = False
    exit_code: int | None = None
    detail: str = ""


class RankFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.output = path / "output"
        self.news = path / "news"  # a FIFO: a byte for each change, and end of file once the shim is gone
        self.requests = path / "requests"  # a FIFO of JSON lines for the shim
        self.shim_log = path / "shim.log"
        self.checkpointing = path / "checkpointing.json"  # this and the next two: the agent's notes for its successor
        self.before_stop = path / "before-stop.json"
        self.volumes = path / "volumes.json"
        self.hosts = path / "hosts"  # this and the next are mounted in the container of a rank that has peers
        self.gate = path / "gate"

    def status(self) -> Status | None:
        """None until a shim claims the rank, which it does before starting anything."""
        try:
            fields = json.loads((self.path / "status.json").read_text())
        except FileNotFoundError:
            return None
        except ValueError:
            return Status()  # torn by a power cut
        started = fields["started"] and Moment(*fields["started"])
        return Status(started, fields["ran_ms"], fields["ended"], fields["exit_code"], fields["detail"])

    def save(self, status: Status, *, durable: bool = True) -> None:
        save_json(self.path / "status.json", status._asdict(), durable=durable)
