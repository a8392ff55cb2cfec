"""The requests seen lately."""

from collections.abc import Iterable
from typing import Any

from gpuaas.scheduler.model import Part, Shape

_MEMORY, _MOST_SHAPES = 0.999, 128


class Mix:
    def __init__(self) -> None:
        self.weights: dict[Shape, float] = {}

    @classmethod
    def load(cls, stored: list[Any]) -> "Mix":
        mix = cls()
        mix.weights = {Shape(*shape)._replace(part=Part(*part)): weight for (*shape, part), weight in stored}
        return mix

    def dump(self) -> list[Any]:
        return [[[*shape[:-1], list(shape.part)], weight] for shape, weight in self.weights.items()]

    def note(self, shapes: Iterable[Shape]) -> None:
        for shape in shapes:
            self.weights = {each: weight * _MEMORY for each, weight in self.weights.items()}
            self.weights[shape] = self.weights.get(shape, 0) + 1
        self.weights = dict(sorted(self.weights.items(), key=lambda each: -each[1])[:_MOST_SHAPES])
