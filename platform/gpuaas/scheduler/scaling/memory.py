"""What the autoscaler has learned. It survives a restart by being stored as JSON."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gpuaas.scheduler.model import Request
from gpuaas.scheduler.policy import DAY_S, HOUR_S
from gpuaas.scheduler.scaling.arrivals import Arrivals
from gpuaas.scheduler.scaling.model import Listing, Market
from gpuaas.scheduler.scaling.swings import Swings
from gpuaas.scheduler.scaling.track_record import TrackRecord
from gpuaas.scheduler.snapshot import Snapshot

_FORMAT = 2
_UNLISTED_KEPT_S = 2 * DAY_S
# Shorter forgives one faulty node sooner, and rents more often from a listing that is wrong.
_SHORTFALL_KEPT_S = 6 * HOUR_S
_UNKNOWN = TrackRecord()


@dataclass
class Memory:
    arrivals: dict[tuple[str, bool], Arrivals] = field(default_factory=dict)  # by GPU type, and whether preemptible
    swings: dict[tuple[str, bool], Swings] = field(default_factory=dict)  # likewise
    records: dict[str, TrackRecord] = field(default_factory=dict)  # by listing
    # By waiting request that left its nodes unused: nothing is rented for it until then.
    barred_until: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Memory":
        """What cannot be read is learned again."""
        try:
            if stored["format"] != _FORMAT:
                return cls()
            return cls(
                {(gpu_type, preemptible): Arrivals.load(each) for gpu_type, preemptible, each in stored["arrivals"]},
                {(gpu_type, preemptible): Swings.load(each) for gpu_type, preemptible, each in stored["swings"]},
                {listing_id: TrackRecord(**each) for listing_id, each in stored["records"].items()},
                dict(stored["barred_until"]),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            return cls()

    def dump(self) -> dict[str, Any]:
        return {
            "format": _FORMAT,
            "arrivals": [[*key, each.dump()] for key, each in self.arrivals.items()],
            "swings": [[*key, each.dump()] for key, each in self.swings.items()],
            "records": {listing_id: asdict(each) for listing_id, each in self.records.items()},
            "barred_until": dict(self.barred_until),
        }

    def note_arrival(self, request: Request, at: float) -> None:
        """Calls may come late and out of order. Work that is pinned to its nodes has no use for a warm one."""
        if not request.pinned:
            self.arrivals.setdefault((request.shape.gpu_type, request.preemptible), Arrivals()).note(request, at)

    def note_past_job(self, request: Request, ran_s: float) -> None:
        """One that `scale` never saw."""
        self.note_arrival(request, request.queued_at)
        if arrivals := self.arrivals.get((request.shape.gpu_type, request.preemptible)):
            arrivals.note_end(request.id, ran_s)

    def note_refusal(self, listing: Listing, at: float) -> None:
        self._kept_for(listing.id).note_refusal(at)

    def note_interruption(self, listing: Listing, at: float) -> None:
        self._kept_for(listing.id).note_interruption(at)

    def note_boot(self, listing: Listing, boot_s: float) -> None:
        self._kept_for(listing.id).note_boot(boot_s)

    def record(self, listing: Listing) -> TrackRecord:
        """To read only."""
        return self.records.get(listing.id, _UNKNOWN)

    def boot_s(self, listing: Listing) -> float:
        learned_s = self.record(listing).boot_s
        return listing.boot_s if learned_s is None else learned_s

    def as_delivered(self, listing: Listing, now: float) -> Listing:
        """With the sizes that its nodes really have, so that none is rented again for work that it cannot hold."""
        record = self.record(listing)
        if not record.sizes or now - record.sizes_at >= _SHORTFALL_KEPT_S:
            return listing
        gpus, cpu_milli, memory_mib, disk_mib = record.sizes
        return replace(listing, gpus=gpus, cpu_milli=cpu_milli, memory_mib=memory_mib, disk_mib=disk_mib)

    def observe(self, snapshot: Snapshot, market: Market, now: float) -> None:
        """Only a change teaches anything, so it does not matter how often this is called between changes."""
        exposed = Counter(each.listing.id for each in market.rentals if each.listing.spot and not each.leaving)
        listed = {each.id for each in market.listings}
        for listing_id in dict.fromkeys([*self.records, *exposed]):
            record = self._kept_for(listing_id)
            record.hold(exposed.get(listing_id, 0), now)
            if not (record.nodes or listing_id in listed or now - record.at < _UNLISTED_KEPT_S):
                del self.records[listing_id]
        self._measure(snapshot, market, now)
        for key, arrivals in list(self.arrivals.items()):
            arrivals.watch(snapshot, now)
            if arrivals.is_forgotten(now):
                del self.arrivals[key]
                self.swings.pop(key, None)
        self.barred_until = {name: at for name, at in self.barred_until.items() if name in snapshot.waiting}

    def _measure(self, snapshot: Snapshot, market: Market, now: float) -> None:
        room, best = snapshot.room, dict[str, tuple[list[int], list[int]]]()
        for rental in market.rentals:
            listing, column = rental.listing, room.column.get(rental.node or "")
            if column is None or (listing.id in best and best[listing.id][0] == best[listing.id][1]):
                continue
            node = room.nodes[column]
            listed = [listing.gpus, listing.cpu_milli, listing.memory_mib, listing.disk_mib]
            real = node.gpus.get(listing.gpu_type, 0), node.cpu_milli, node.memory_mib, node.disk_mib
            sizes = [min(pair) for pair in zip(listed, real, strict=True)]
            best[listing.id] = max((sizes, listed), best.get(listing.id, ([], [])))
        for listing_id, (sizes, listed) in best.items():
            record = self._kept_for(listing_id)
            record.sizes, record.sizes_at = (None, 0) if sizes == listed else (sizes, now)

    def _kept_for(self, listing_id: str) -> TrackRecord:
        return self.records.get(listing_id) or self.records.setdefault(listing_id, TrackRecord())
