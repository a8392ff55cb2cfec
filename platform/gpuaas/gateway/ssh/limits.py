"""How many connections the SSH port takes. Each one's place is given back when its `ExitStack` closes."""

from collections import Counter
from contextlib import ExitStack

from gpuaas.gateway.tunnels import Unreachable

MAX_STRANGERS = 1024  # connections that have not logged in yet
MAX_STRANGERS_PER_ADDRESS = 64  # an office or a cluster may share one
MAX_LOGINS_PER_USER = 128


class Limits:
    def __init__(self) -> None:
        self._strangers: Counter[str] = Counter()
        self._logins: Counter[str] = Counter()

    def admit_stranger(self, address: str, until: ExitStack) -> bool:
        has_room = self._strangers.total() < MAX_STRANGERS and self._strangers[address] < MAX_STRANGERS_PER_ADDRESS
        if has_room:
            _count(self._strangers, address, until)
        return has_room

    def admit_user(self, user_id: str, until: ExitStack) -> None:
        if self._logins[user_id] >= MAX_LOGINS_PER_USER:
            raise Unreachable(f"You can have {MAX_LOGINS_PER_USER} SSH connections at once. Close one first.")
        _count(self._logins, user_id, until)


def _count(counts: Counter[str], key: str, until: ExitStack) -> None:
    def give_back() -> None:
        counts[key] -= 1
        if not counts[key]:
            del counts[key]

    counts[key] += 1
    until.callback(give_back)
