"""A room that requests are placed in one by one, with no queue and no quotas."""

import itertools
from dataclasses import replace

from gpuaas.scheduler.model import Part, Request, Seat, Shape
from gpuaas.scheduler.placement.choice import choose
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.placement.stranding import stranded_milli
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.room import Place, Room
from tests.rigs.cluster import GPU


def shape(gpus=1, part=None, *, nodes=1, memory_mib=0):
    return Shape(GPU, gpus, nodes, memory_mib=memory_mib, part=part or Part())


def with_cards(node, **values):
    """Each value is a list, by card."""
    cards = (replace(card, **{name: each[n] for name, each in values.items()}) for n, card in enumerate(node.cards))
    return replace(node, cards=tuple(cards))


class Floor:
    def __init__(self, *nodes, seen=(), placement="pack"):
        self.room, self.mix, self.policy = Room(nodes), Mix(), Policy(placement=placement)
        self.mix.note(seen)
        self._numbers = itertools.count()

    def put(self, shape, *cards, start=0, **options):
        """On these cards, which are named "NODE/INDEX"."""
        columns = list(dict.fromkeys(self.room.column[card.partition("/")[0]] for card in cards))
        self.room.take(self._request(shape, **options), Place(columns, tuple(Seat(card, start) for card in cards)))

    def begin_plan(self):
        self.room = self.room.fork()

    def place(self, shape, **options):
        room, request = self.room, self._request(shape, **options)
        place = choose(room, request, room.fitting(room.free, shape, room.shared), self.mix, self.policy)
        room.take(request, place)
        return place

    def cards(self, shape, **options):
        return [seat.card for seat in self.place(shape, **options).seats]

    def nodes(self, shape, **options):
        return sorted(self.room.nodes[column].id for column in self.place(shape, **options).columns)

    def stranded(self):
        return stranded_milli(self.room, self.mix)

    def _request(self, shape, **options):
        return Request(f"r{next(self._numbers)}", "a", "u", shape, 0, **options)
