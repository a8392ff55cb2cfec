"""The simulated world with a cloud in it: after each plan it does what the autoscaler says."""

import math
from collections.abc import Callable
from dataclasses import replace

from gpuaas.scheduler.decisions import Plan, Wait
from gpuaas.scheduler.model import Node, Run
from gpuaas.scheduler.policy import DAY_S, Policy
from gpuaas.scheduler.scaling.memory import Memory
from gpuaas.scheduler.scaling.model import Market, Rental, Scaling, ScalingPolicy
from gpuaas.scheduler.scaling.planning import scale
from gpuaas.simulator.cloud.provider import Provider
from gpuaas.simulator.cloud.scenario import CloudReplay, CloudScenario
from gpuaas.simulator.replay import SAMPLE_S, World


def replay_cloud(
    scenario: CloudScenario, policy: Policy, scaling: ScalingPolicy, progress: Callable[[int], None] = lambda _: None
) -> CloudReplay:
    """`progress` is told, now and then, how many jobs have ended."""
    return _CloudWorld(scenario, policy, scaling).play(progress)


class _CloudWorld(World):
    def __init__(self, scenario: CloudScenario, policy: Policy, scaling: ScalingPolicy) -> None:
        super().__init__(scenario.work, policy, scenario.listings)
        self.owned, self.listings, self.scaling = list(scenario.work.nodes), scenario.listings, scaling
        self.provider, self.memory = Provider(scenario.spot_capacity), Memory()
        self.found = CloudReplay(self.result, self.provider.leases)
        self.rentals: dict[str, Rental] = {}
        self.nodes: dict[str, Node] = {}  # the rented ones that are up
        self.is_stale = False  # the snapshot has other nodes
        self.stirred_at = 0  # when a job last arrived or ran, or spot capacity changed
        first_s = self.jobs[0].submit_s if self.jobs else 0
        past = sorted((job for job in scenario.work.history if job.submit_s <= first_s), key=lambda job: job.submit_s)
        for job in past:
            self.memory.note_past_job(self._request(job), job.duration_s)
        self.begins_s = max(0, past[-1].submit_s) if past else first_s

    def play(self, progress: Callable[[int], None]) -> CloudReplay:
        arrivals, now, sampled_at = list(reversed(self.jobs)), self.begins_s, self.begins_s
        while True:
            if (elapsed_s := now - now % SAMPLE_S - sampled_at) > 0:
                self.snapshot.remember_use(elapsed_s, self.policy)
                sampled_at += elapsed_s
                progress(self.ended)
            while self._next_end_s() <= now:
                self._finish_next(now)
            while arrivals and arrivals[-1].submit_s <= now:
                self.snapshot.enqueue(self._request(arrivals.pop()))
                self.stirred_at = now
            self._follow_cloud(now)
            wake_at = self._settle(now)
            then = min(
                wake_at, self._next_end_s(), self._next_in_cloud_s(), arrivals[-1].submit_s if arrivals else wake_at
            )
            if then == math.inf or not (arrivals or self._is_unfinished(now)):
                break
            now = int(then)
        for node in list(self.rentals):
            self._give_back(node, now)
        progress(self.ended)
        return self.found

    def _is_unfinished(self, now: int) -> bool:
        """Work that still waits a day after anything last changed can never start."""
        if self.snapshot.running or (self.snapshot.waiting and self.provider.next_change_s < math.inf):
            self.stirred_at = now
        return bool(self.snapshot.running or self.snapshot.waiting or self.rentals) and now < self.stirred_at + DAY_S

    def _next_in_cloud_s(self) -> float:
        provider = self.provider
        booted = (provider.held[name].ready_s for name, each in self.rentals.items() if each.node is None)
        holds_spot = any(each.listing.spot for each in self.rentals.values())
        return min([provider.next_change_s if holds_spot else math.inf, *provider.taken_at.values(), *booted])

    def _follow_cloud(self, now: int) -> None:
        """Work on a node under notice runs until the node is taken."""
        for lease in self.provider.notices(now):
            self.memory.note_interruption(lease.listing, now)
            self._close(lease.node, now)
        for node in [node for node, at_s in self.provider.taken_at.items() if at_s <= now]:
            self._give_back(node, now)
        for name, rental in self.rentals.items():
            if rental.node is None and self.provider.held[name].ready_s <= now:
                listing = rental.listing
                self.memory.note_boot(listing, now - rental.ordered_at)
                self.rentals[name] = replace(rental, node=name, idle_since=now)
                gpus, price = {listing.gpu_type: listing.gpus}, listing.micros_per_hour
                self.nodes[name] = Node(
                    name, gpus, micros_per_hour=price, rented=True, spot=listing.spot, zone=listing.zone
                )
                self.is_stale = True

    def _settle(self, now: int) -> float:
        """Plans and scales until nothing more is to be done at this instant. Returns when to do so again."""
        while True:
            self._refresh()
            decided = self._plan_until_settled(now) or Plan()
            waits = {name: decided.wait_of(request) for name, request in self.snapshot.waiting.items()}
            scaling = self._scale(waits, now)
            if not self._carry_out(scaling, now):
                asked = [at for at in (decided.wake_at, scaling.wake_at) if at is not None]
                return max(now + 1, math.ceil(min(asked))) if asked else math.inf

    def _scale(self, waits: dict[str, Wait], now: int) -> Scaling:
        on_node, column = self.snapshot.on_node, self.snapshot.room.column
        for name in list(self.nodes):
            rental, is_idle = self.rentals[name], not on_node[column[name]]
            if is_idle and rental.leaving:
                self._give_back(name, now)
            elif is_idle == (rental.idle_since is None):
                self.rentals[name] = replace(rental, idle_since=now if is_idle else None)
        market = Market(self.listings, list(self.rentals.values()))
        scaling = scale(self.snapshot, waits, market, self.memory, now, self.scaling)
        self.found.forecasts.append((now, sum(scaling.forecast_gpus.values())))
        return scaling

    def _carry_out(self, scaling: Scaling, now: int) -> bool:
        """Whether there is more to decide at once."""
        for name in scaling.releases:
            self._give_back(name, now)
        for name in scaling.vacates:
            self.found.moves += len(self._runs_on(name))
            self._give_back(name, now)
        refused = set()
        for order in scaling.orders:
            if order.listing.id in refused:
                continue
            if lease := self.provider.launch(order.listing, now):
                self.rentals[lease.node] = Rental(lease.node, order.listing, now)
            else:
                refused.add(order.listing.id)
                self.memory.note_refusal(order.listing, now)
        self.found.refusals += len(refused)
        return bool(refused or scaling.vacates)

    def _start(self, run: Run) -> None:
        if self.outcomes[run.request.id].first_start_s is None:
            self.memory.note_arrival(run.request, run.request.queued_at)
        super()._start(run)

    def _close(self, name: str, now: int) -> None:
        if name not in self.nodes:
            self._give_back(name, now)
            return
        self.rentals[name] = replace(self.rentals[name], leaving=True)
        self.nodes[name], self.is_stale = replace(self.nodes[name], open=False), True
        for job_id in self._runs_on(name):
            self.snapshot.occupy(replace(self.snapshot.vacate(job_id), leaving=True))

    def _give_back(self, name: str, now: int) -> None:
        for job_id in self._runs_on(name):
            self._evict(job_id, now)
        self.provider.end(name, now)
        del self.rentals[name]
        if self.nodes.pop(name, None):
            self.is_stale = True

    def _runs_on(self, name: str) -> list[str]:
        column = self.snapshot.room.column.get(name)
        return [] if column is None else list(self.snapshot.on_node[column])

    def _refresh(self) -> None:
        if self.is_stale:
            self.snapshot, self.is_stale = self.snapshot.on_nodes([*self.owned, *self.nodes.values()]), False
