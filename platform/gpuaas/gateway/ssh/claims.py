"""What a user name and a key come to."""

import re
from dataclasses import dataclass

from gpuaas.gateway.directory import Directory
from gpuaas.gateway.tunnels import Unreachable
from gpuaas.protocol.gateway import Login, Place, Route

_WITH_RANK = re.compile(r"(.+)\.([0-9]{1,4})")


@dataclass(frozen=True)
class Claim:
    user_id: str
    fingerprint: str
    routes: list[Route]  # several, if a name is not unique
    rank: int

    def place(self) -> Place:
        route = self.routes[0]
        if len(self.routes) > 1:
            some = ", ".join(each.workload_id for each in self.routes[:5])
            raise Unreachable(f"{len(self.routes)} of your workloads have that name. Use an id instead: {some}.")
        if route.state != "running":
            advice = {"stopped": "Start it first.", "stopping": ""}.get(route.state, "Try again once it is running.")
            raise Unreachable(f"{route.name} is {route.state}. {advice}".strip())
        if self.rank not in route.places:
            running = ", ".join(map(str, sorted(route.places)[:16])) or "none"
            raise Unreachable(f"{route.name} has no running rank {self.rank}. It has: {running}.")
        return route.places[self.rank]

    def login(self, address: str) -> Login:
        workload_id = self.routes[0].workload_id
        return Login(
            user_id=self.user_id, workload_id=workload_id, rank=self.rank, fingerprint=self.fingerprint, address=address
        )

    def holds(self, directory: Directory) -> bool:
        route = directory.routes.get(self.routes[0].workload_id)
        return route is not None and self.user_id in directory.entrants(self.fingerprint, route)


def find_claim(directory: Directory, username: str, fingerprint: str) -> Claim | None:
    """None alike for a stranger's key and for a workload that does not exist."""
    readings = [(username, 0)]
    if with_rank := _WITH_RANK.fullmatch(username):
        readings.append((with_rank[1], int(with_rank[2])))
    for target, rank in readings:
        if route := directory.routes.get(target):
            user_ids = directory.entrants(fingerprint, route)
            return Claim(user_ids[0], fingerprint, [route], rank) if user_ids else None
    # Anybody can list another's public key. If names worked then, they could lure its owner into a box of theirs.
    if len(holders := directory.holders(fingerprint)) == 1:
        for target, rank in readings:
            if routes := directory.named(target, fingerprint):
                return Claim(holders.pop(), fingerprint, routes, rank)
    return None
