"""The baseline: the fullest card that fits, then the fullest node. Work with no GPU goes where least CPU is left."""

import numpy as np

from gpuaas.scheduler.model import Request, Seat
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.room import Columns, Place, Room
from gpuaas.scheduler.seating import NOW


def best_fit(room: Room, request: Request, fitting: Columns, _mix: Mix, _policy: Policy) -> Place:
    shape, seating = request.shape, room.seating
    if not shape.gpus:
        return Place([int(fitting[room.free[0][fitting].argmin()])])
    if shape.is_part:
        cards = room.open_spots(room.free, shape).cards
        cards = cards[np.isin(seating.column[cards], fitting)]
        cards = cards[seating.milli[NOW][cards] == seating.milli[NOW][cards].max()]
        (column,) = room.tightest(shape, seating.column[cards])
        chosen = cards[seating.column[cards] == column][:1].tolist()
    else:
        (column,) = room.tightest(shape, fitting)
        chosen = seating.empty_cards(shape.gpu_type, column)[: shape.gpus]
    return Place([column], tuple(Seat(seating.cards[card].id) for card in chosen))
