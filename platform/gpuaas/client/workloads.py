import time
from collections.abc import Iterator
from itertools import islice

from gpuaas.client.connection import WATCHING_PATIENCE_S, Connection
from gpuaas.client.errors import Ambiguous, NotFound, WaitTimedOut
from gpuaas.client.ids import at, is_id
from gpuaas.client.logs import Output, read_log
from gpuaas.protocol import workloads as wire
from gpuaas.protocol.access import Ticket
from gpuaas.protocol.fields import Input
from gpuaas.protocol.sizing import Profile
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.workloads import FINAL, State, Workload

AT_REST = frozenset({State.STOPPED, *FINAL})
_FIRST_POLL_S, _LONGEST_POLL_S = 0.2, 2.0
_MOST_NAMESAKES = 10


class Workloads:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def quote(self, spec: WorkloadSpec) -> wire.Quote:
        """The price and the expected start. Nothing is created."""
        return self._connection.call(wire.Quote, "POST", "quotes", json=_sent(spec))

    def launch(self, spec: WorkloadSpec, *, idempotency_key: str | None = None) -> Workload:
        """For an array, its first job. A key of your own makes it safe to run the whole program again, for a day."""
        return self._connection.call(Workload, "POST", "workloads", json=_sent(spec), idempotency_key=idempotency_key)

    def list(
        self,
        *,
        active: bool | None = None,
        state: str | None = None,
        kind: str | None = None,
        search: str | None = None,
        array: str | None = None,
    ) -> Iterator[Workload]:
        """The tenant's, newest first. `active` means not in a final state."""
        wanted = {"active": active, "state": state, "kind": kind, "search": search, "array": array}
        return self._connection.pages(Workload, "workloads", **wanted)

    def get(self, workload_id: str) -> Workload:
        return self._connection.call(Workload, "GET", at("workloads", workload_id))

    def find(self, name_or_id: str) -> Workload:
        """A name means a workload that has ended only if no other has it."""
        if is_id(name_or_id):
            return self.get(name_or_id)
        for active in (True, False):
            named = (each for each in self.list(active=active, search=name_or_id) if each.name == name_or_id)
            found = list(islice(named, _MOST_NAMESAKES))
            if len(found) == 1:
                return found[0]
            if found:
                ids = ", ".join(f"{each.id} ({each.state})" for each in found)
                raise Ambiguous(f"Several workloads are named {name_or_id!r}. Use an id. The newest first: {ids}.")
        raise NotFound(f"No workload is named {name_or_id!r}.", 404, "not_found")

    def stop(self, workload_id: str) -> Workload:
        return self._connection.call(Workload, "POST", f"{at('workloads', workload_id)}/stop")

    def start(self, workload_id: str, *, offer: str | None = None, gpus: int | None = None) -> Workload:
        body = {"offer": offer, "gpus": gpus}
        return self._connection.call(Workload, "POST", f"{at('workloads', workload_id)}/start", json=body)

    def terminate(self, workload_id: str) -> Workload:
        return self._connection.call(Workload, "DELETE", at("workloads", workload_id))

    def change(self, workload_id: str, change: wire.WorkloadChange) -> Workload:
        return self._connection.call(Workload, "PATCH", at("workloads", workload_id), json=_sent(change))

    def aftermath(self, workload_id: str) -> wire.Aftermaths:
        """What would survive a stop or a terminate, and what would still cost money."""
        return self._connection.call(wire.Aftermaths, "GET", f"{at('workloads', workload_id)}/aftermath")

    def events(self, workload_id: str) -> Iterator[wire.Event]:
        return self._connection.pages(wire.Event, f"{at('workloads', workload_id)}/events")

    def metrics(self, workload_id: str, *, recent: bool = False) -> wire.Metrics:
        params = {"span": "recent" if recent else "all"}
        return self._connection.call(wire.Metrics, "GET", f"{at('workloads', workload_id)}/metrics", params=params)

    def profile(self, workload_id: str) -> Profile:
        """What it and work like it have used on each offer, and a cheaper size if one would do."""
        return self._connection.call(Profile, "GET", f"{at('workloads', workload_id)}/profile")

    def link(self, workload_id: str, port: int | None = None) -> str:
        """A URL that opens one of its ports in a browser, once."""
        path = f"{at('workloads', workload_id)}/tickets"
        ticket = self._connection.call(Ticket, "POST", path, json={"port": port})
        return ticket.url or self.link(workload_id, port)  # a replayed reply leaves the URL out

    def watch(self, workload_id: str, *, timeout_s: float | None = None) -> Iterator[Workload]:
        """Reads it again and again, until it is stopped or has ended."""
        ends_at = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        pause_s = _FIRST_POLL_S
        while True:
            patience_s = min(WATCHING_PATIENCE_S, ends_at - time.monotonic())
            workload = self._connection.call(Workload, "GET", at("workloads", workload_id), patience_s=patience_s)
            yield workload
            if workload.state in AT_REST:
                return
            if (left_s := ends_at - time.monotonic()) <= 0:
                raise WaitTimedOut(f"{workload_id} is still {workload.state} after {timeout_s} s. {workload.reason}")
            time.sleep(min(pause_s, left_s))
            pause_s = min(pause_s * 1.2, _LONGEST_POLL_S)

    def wait(self, workload_id: str, *until: str, timeout_s: float | None = None) -> Workload:
        """Until it is in one of these states, or is stopped, or has ended. Check the `state` of what it returns."""
        wanted = {*until, *AT_REST}
        return next(each for each in self.watch(workload_id, timeout_s=timeout_s) if each.state in wanted)

    def logs(
        self,
        workload_id: str,
        *,
        follow: bool = False,
        rank: int = 0,
        offset: int | None = None,
        tail_bytes: int | None = None,
    ) -> Iterator[Output]:
        """With `follow`, until it is stopped or has ended. No byte is lost or repeated when the server restarts."""

        def is_active() -> bool:
            return next(self.watch(workload_id)).state not in AT_REST

        path, follow_while = f"{at('workloads', workload_id)}/logs", is_active if follow else None
        return read_log(
            self._connection, path, rank=rank, offset=offset, tail_bytes=tail_bytes, follow_while=follow_while
        )


def _sent(body: Input) -> dict[str, object]:
    """A field that was not set is left to the template, or as it is."""
    return body.model_dump(mode="json", exclude_unset=True)
