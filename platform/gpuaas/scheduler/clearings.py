"""Who has to get off a shared card: so that it comes free whole, or so that a slice or a fraction fits on it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpuaas.scheduler.model import MIG, WHOLE, Shape
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.room import Columns, Room
from gpuaas.scheduler.seating import Resident


def by_card(room: Room, victims: Sequence[Victim]) -> list[Victim]:
    """Fractions that would empty a card together become one victim, which frees it. The order is kept."""
    fractions = defaultdict(list)
    for victim in victims:
        if victim.run.request.shape.part.is_fraction:
            fractions[victim.run.seats[0].card].append(victim)
    gone: set[str] = set()
    bundles = {}
    for card, (first, *mates) in fractions.items():
        if len(room.seating.staying(index := room.seating.index[card])) == 1 + len(mates):
            cost, safe_until = sum(v.cost for v in (first, *mates)), max(v.safe_until for v in (first, *mates))
            gpus = int(room.seating.cards[index].open)
            bundles[first.id] = replace(first, gpus=gpus, cost=cost, safe_until=safe_until, mates=tuple(mates))
            gone.update(each.id for each in mates)
    return [bundles.get(each.id, each) for each in victims if each.id not in gone]


def one_by_one(victims: Sequence[Victim]) -> list[Victim]:
    return [each for victim in victims for each in (victim, *victim.mates)]


def clearings(
    room: Room, shape: Shape, among: Columns, victims: Sequence[Victim], *, joining: bool
) -> Iterator[tuple[int, list[Victim]]]:
    """Each way to seat a part on a node that has a victim: the column, and who must go. Nobody may have to."""
    seating, part, by_id = room.seating, shape.part, {each.id: each for each in victims}
    touched = np.intersect1d(among, [column for each in victims for column in each.columns])
    spots = seating.spots(shape)
    spots = spots.where(np.isin(seating.column[spots.cards], touched))
    for card, places in zip(spots.cards.tolist(), spots.places.tolist(), strict=True):
        column, staying = int(seating.column[card]), seating.staying(card)
        must_go: list[Resident] | None = None
        if part.sharing == MIG or (staying and staying[0].part.circle == part.circle):
            beside = [each for each in staying if not each.places & places]
            must_go = _least_to_fit(beside, by_id, WHOLE - part.milli, seating.size_mib[card] - part.memory_mib)
            if must_go is not None:
                must_go += [each for each in staying if each.places & places]
        elif not joining and (staying or room.soon[room.row(shape.gpu_type), column] > 0):
            must_go = staying
        if must_go is not None and all(each.id in by_id for each in must_go):
            yield column, [by_id[each.id] for each in must_go]


def _least_to_fit(
    staying: list[Resident], victims: Mapping[str, Victim], most_milli: int, most_mib: int
) -> list[Resident] | None:
    """Who goes so that the rest is within these. Each that can be spared is, dearest first."""

    def is_enough(gone: list[Resident]) -> bool:
        rest = [each.part for each in staying if each not in gone]
        return sum(each.milli for each in rest) <= most_milli and sum(each.memory_mib for each in rest) <= most_mib

    gone = sorted((each for each in staying if each.id in victims), key=lambda each: victims[each.id], reverse=True)
    if not is_enough(gone):
        return None
    for spared in gone.copy():
        if is_enough(fewer := [each for each in gone if each is not spared]):
            gone = fewer
    return gone
