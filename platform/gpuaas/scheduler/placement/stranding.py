"""Free room that the requests seen lately could not use."""

from gpuaas.scheduler.model import WHOLE
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.room import Room
from gpuaas.scheduler.seating import NOW


def stranded_milli(room: Room, mix: Mix) -> dict[str, int]:
    """By the id of each node that has any."""
    smallest, found = min((shape.part.milli for shape in mix.weights), default=WHOLE), {}
    for node, cards in zip(room.nodes, room.seating.on_node, strict=True):
        rests = (WHOLE - int(room.seating.milli[NOW, card]) for card in cards)
        if milli := sum(rest for rest in rests if rest < smallest):
            found[node.id] = milli
    return found
