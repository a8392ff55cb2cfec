"""A history for autoscaler stories, played on the simulated cloud. Every replay is checked for being possible."""

from collections import defaultdict
from itertools import accumulate, pairwise

from gpuaas.scheduler.model import Node, Quota
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.scaling.model import ScalingPolicy
from gpuaas.simulator.cloud.replay import replay_cloud
from gpuaas.simulator.cloud.scenario import CloudScenario, offer
from gpuaas.simulator.figures import wait_s
from gpuaas.simulator.scenario import GPU, Job, Scenario

BOOT_S, HOUR_S, DAY_S = 300, 3600, 86_400


def on_demand(gpus=1, price=3.0, zone="east", boot_s=BOOT_S):
    """The price is for one GPU."""
    return offer(zone, False, GPU, gpus, round(gpus * price * 1e6), boot_s)


def spot(zone, gpus=1, price=1.0):
    return offer(zone, True, GPU, gpus, round(gpus * price * 1e6), BOOT_S)


class Story:
    def __init__(self, *listings, owned=(), capacity=None, **quotas):
        self.listings = listings or [on_demand()]
        self.nodes = [Node(f"own{n}", {GPU: gpus}) for n, gpus in enumerate(owned)]
        self.capacity = {each.zone: [(0, 1000)] for each in listings if each.spot} | (capacity or {})
        self.quotas = {"a": Quota(), **quotas}
        self.jobs = []

    def submit(self, at_s, lasts_s, gpus=1, *, count=1, tenant="a", user="u", **options):
        """Before time 0 it is history. Returns the last job's id."""
        options.setdefault("preemptible", options.get("resumable", False))
        for _ in range(count):
            self.jobs.append(Job(f"j{len(self.jobs):04}", tenant, user, gpus, at_s, lasts_s, **options))
        return self.jobs[-1].id

    def play(self, **policy):
        jobs = sorted(self.jobs, key=lambda job: job.submit_s)
        past, coming = [job for job in jobs if job.submit_s < 0], [job for job in jobs if job.submit_s >= 0]
        scenario = CloudScenario("", Scenario(self.nodes, self.quotas, coming, past), self.listings, self.capacity)
        return Played(self, replay_cloud(scenario, Policy(), ScalingPolicy(**policy)))


class Played:
    def __init__(self, story, replay):
        self.leases, self.stints, self.moves = replay.leases, replay.work.stints, replay.moves
        self.outcomes = {each.job.id: each for each in replay.work.outcomes}
        self.waits_s = {name: wait_s(each) for name, each in self.outcomes.items()}
        self.cost_micros = sum(each.cost_micros for each in self.leases)
        self.lease_of = {each.node: each for each in self.leases}
        self._check_nodes(story)
        self._check_jobs()
        self._check_spot(story)

    def places(self, job):
        """Of each of its runs: "own", or the listing."""
        nodes = [each.node for each in self.stints if each.job == job]
        return [self.lease_of[node].listing if node in self.lease_of else "own" for node in nodes]

    def held_at(self, at_s):
        return [each.listing for each in self.leases if each.launch_s <= at_s < each.end_s]

    def _check_nodes(self, story):
        sizes = {node.id: node.gpus[GPU] for node in story.nodes} | {e.node: e.listing.gpus for e in self.leases}
        changes = defaultdict(list)
        for stint in self.stints:
            changes[stint.node] += [(stint.start_s, stint.gpus), (stint.end_s, -stint.gpus)]
            if lease := self.lease_of.get(stint.node):
                assert lease.ready_s <= stint.start_s < stint.end_s <= lease.end_s
                assert self.outcomes[stint.job].job.preemptible or not lease.listing.spot
        assert all(max(accumulate(gpus for _, gpus in sorted(each))) <= sizes[node] for node, each in changes.items())

    def _check_jobs(self):
        runs = defaultdict(lambda: defaultdict(list))
        for stint in self.stints:
            runs[stint.job][stint.start_s, stint.end_s].append(self.lease_of.get(stint.node))
        for name, its in runs.items():
            job, spans = self.outcomes[name].job, sorted(its)
            assert job.submit_s <= spans[0][0]
            assert all(before[1] <= after[0] for before, after in pairwise(spans))
            assert job.preemptible or len(spans) == 1
            assert all(len({lease and lease.listing.zone for lease in gang}) == 1 for gang in its.values())

    def _check_spot(self, story):
        for zone, steps in story.capacity.items():
            for at_s in {*(each.launch_s for each in self.leases), *(at_s for at_s, _ in steps)}:
                nodes = [0, *(nodes for from_s, nodes in steps if from_s <= at_s)][-1]
                assert sum(each.spot and each.zone == zone for each in self.held_at(at_s)) <= nodes
