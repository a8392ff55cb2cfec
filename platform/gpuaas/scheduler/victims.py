"""The cheapest runs to evict so that a request fits. It only searches: nothing is evicted unless all of it works."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuaas.scheduler.decisions import Ground
from gpuaas.scheduler.model import Request, Run
from gpuaas.scheduler.room import Columns, Room

# Subsets tried on one node. All of them for eight runs; with more, the cheapest runs' come first.
_MOST_SUBSETS = 256


class Victim(NamedTuple):
    delay_s: float  # until it has had its minimum run time
    cost: float
    id: str
    run: Run
    ground: Ground
    shared_milli: int


class Choice(NamedTuple):
    columns: list[int]
    victims: list[Victim]


Allowed = Callable[[Sequence[Victim]], bool]  # whether these may all go together
_Price = tuple[float, float]  # the longest delay, then the sum of the costs


def cheapest(
    room: Room, request: Request, among: Columns, candidates: Iterable[Victim], allowed: Allowed
) -> Choice | None:
    """Exact for one node. For a gang, the cheapest node is added until there are enough."""
    shape = request.shape
    row, gpus = room.needs(shape)[0]
    spare, usable = room.soon[row].tolist(), set(among.tolist())
    on_node: dict[int, list[Victim]] = {}
    for victim in sorted(candidates):
        for node in victim.run.nodes:
            if (column := room.column[node]) in usable:
                on_node.setdefault(column, []).append(victim)
                spare[column] += victim.run.request.shape.gpus
    hopeful = [column for column in usable if spare[column] >= gpus]
    if len(hopeful) < shape.nodes:
        return None

    choice = Choice([], [])
    while len(choice.columns) < shape.nodes:
        best: tuple[_Price, int, list[Victim]] | None = None
        gone = {victim.id for victim in choice.victims}
        lacks = {column: _lack(room, request, column, on_node.get(column, ()), gone) for column in hopeful}
        left = {column: [each for each in on_node.get(column, ()) if each.id not in gone] for column in hopeful}
        for floor, column in sorted((_floor(lacks[each], left[each]), each) for each in hopeful):
            if best and floor >= best[0]:
                break
            found = _cheapest_on_node(room, request, lacks[column], left[column], choice.victims, allowed)
            if found is None:
                hopeful.remove(column)
            elif best is None or found[0] < best[0]:
                best = found[0], column, found[1]
        if best is None:
            return None
        hopeful.remove(best[1])
        choice.columns.append(best[1])
        choice.victims.extend(best[2])
    return choice


def _lack(room: Room, request: Request, column: int, victims: Iterable[Victim], gone: set[str]) -> Counter[int]:
    """By row, what the node is short of once the victims that were chosen for other nodes have left it too."""
    lack = Counter({row: need - int(room.soon[row, column]) for row, need in room.needs(request.shape)})
    for victim in victims:
        if victim.id in gone:
            lack.subtract(dict(room.needs(victim.run.request.shape)))
    return +lack


def _floor(lack: Counter[int], victims: list[Victim]) -> _Price:
    return (victims[0].delay_s, min(each.cost for each in victims)) if lack and victims else (0, 0)


def _cheapest_on_node(
    room: Room, request: Request, lack: Counter[int], victims: list[Victim], chosen: list[Victim], allowed: Allowed
) -> tuple[_Price, list[Victim]] | None:
    frees = [dict(room.needs(victim.run.request.shape)) for victim in victims]
    best: tuple[_Price, list[Victim]] | None = None
    stack: list[tuple[int, dict[int, int], _Price, list[Victim]]] = [(0, lack, (0, 0), [])]
    for _ in range(_MOST_SUBSETS):
        while stack and best and stack[-1][2] >= best[0]:
            stack.pop()
        if not stack:
            break
        first, short, price, taken = stack.pop()
        if not allowed([*chosen, *taken]):
            continue
        if not short:
            best = price, taken
            continue
        for at in reversed(range(first, len(victims))):
            victim = victims[at]
            rest = {
                row: amount - frees[at].get(row, 0) for row, amount in short.items() if amount > frees[at].get(row, 0)
            }
            stack.append((at + 1, rest, (max(price[0], victim.delay_s), price[1] + victim.cost), [*taken, victim]))
    return best
