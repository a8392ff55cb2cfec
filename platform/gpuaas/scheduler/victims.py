"""The cheapest runs to evict so that a request fits. It only searches: nothing is evicted unless all of it works."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuaas.scheduler.model import Shape
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.room import Columns, Room

# Subsets tried on one node. All of them for eight runs; with more, the cheapest runs' come first.
_MOST_SUBSETS = 256


class Choice(NamedTuple):
    columns: list[int]
    victims: list[Victim]


Allowed = Callable[[Sequence[Victim]], bool]  # whether these may all go together
_Price = tuple[float, float]  # when the last of them has had its minimum run time, then the sum of their costs


def cheapest(
    room: Room,
    shape: Shape,
    among: Columns,
    candidates: Sequence[Victim],
    now: float,
    allowed: Allowed = lambda _: True,
) -> Choice | None:
    """Exact for one node. For a gang, the cheapest node is added until there are enough."""
    if not candidates:
        return None
    spare = room.soon[room.row(shape.gpu_type)].tolist()
    freeable = spare.copy()
    on_node: dict[int, list[Victim]] = defaultdict(list)
    for victim in candidates:
        for column in victim.columns:
            on_node[column].append(victim)
            freeable[column] += victim.gpus
    hopeful = [column for column in among.tolist() if freeable[column] >= shape.gpus]
    if len(hopeful) < shape.nodes:
        return None

    def floor(column: int) -> _Price:
        if (lack := shape.gpus - spare[column]) <= 0:
            return now, 0
        return now, min([each.cost * (lack / each.gpus if lack > each.gpus else 1) for each in on_node[column]])

    # A node is priced exactly only when it comes to the top, and again if other nodes were chosen since.
    heap: list[tuple[_Price, int, int, list[Victim]]] = [(floor(each), 1, each, []) for each in hopeful]
    heapq.heapify(heap)
    choice, unchosen = Choice([], []), set(hopeful)
    while heap and len(choice.columns) < shape.nodes:
        _, priced_at, column, victims = heapq.heappop(heap)
        if column not in unchosen:
            continue
        if priced_at == -len(choice.columns):
            unchosen.remove(column)
            choice.columns.append(column)
            choice.victims.extend(victims)
            for relieved in unchosen.intersection(each for victim in victims for each in victim.columns):
                heapq.heappush(heap, ((now, 0), 1, relieved, []))
        elif found := _cheapest_on_node(room, shape, column, on_node[column], choice.victims, allowed, now):
            heapq.heappush(heap, (found[0], -len(choice.columns), column, found[1]))
    return choice if len(choice.columns) == shape.nodes else None


def _cheapest_on_node(
    room: Room, shape: Shape, column: int, victims: list[Victim], chosen: list[Victim], allowed: Allowed, now: float
) -> tuple[_Price, list[Victim]] | None:
    def without(lack: dict[int, int], victim: Victim) -> dict[int, int]:
        frees = dict(room.needs(victim.run.request.shape))
        return {row: rest for row, amount in lack.items() if (rest := amount - frees.get(row, 0)) > 0}

    lack = {row: short for row, need in room.needs(shape) if (short := need - int(room.soon[row, column])) > 0}
    gone = {victim.id for victim in chosen}
    for victim in victims:
        lack = without(lack, victim) if victim.id in gone else lack
    left = sorted((each for each in victims if each.id not in gone), key=lambda each: (max(now, each.safe_until), each))
    gpu_row = room.row(shape.gpu_type)

    best: tuple[_Price, list[Victim]] | None = None
    stack: list[tuple[int, dict[int, int], _Price, list[Victim]]] = [(0, lack, (now, 0), [])]
    for _ in range(_MOST_SUBSETS):
        while stack and best and stack[-1][2] >= best[0]:
            stack.pop()
        if not stack:
            break
        first, lack, price, taken = stack.pop()
        if not allowed([*chosen, *taken]):
            continue
        if not lack:
            best = price, taken
            continue
        rest_gpus = 0
        for at in reversed(range(first, len(left))):
            victim = left[at]
            rest_gpus += victim.gpus
            if rest_gpus >= lack.get(gpu_row, 0):
                dearer = max(price[0], victim.safe_until), price[1] + victim.cost
                stack.append((at + 1, without(lack, victim), dearer, [*taken, victim]))
    return best
