"""What is free on each node, as arrays: a row for each resource and a column for each node."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpuaas.scheduler.model import WHOLE, Node, Run, Shape

Columns = NDArray[np.intp]
Amounts = NDArray[np.int64]
_SIZES = 3  # CPU, memory and disk come first; then a row for each GPU type, and one of zeros for unknown types


class Room:
    """`free` can be started on now. `soon` adds what leaving runs hold, less what is promised to waiting requests."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.id)
        self.column = {node.id: column for column, node in enumerate(self.nodes)}
        self.types = types = sorted({gpu_type for node in nodes for gpu_type in node.gpus})
        self._rows = {gpu_type: _SIZES + row for row, gpu_type in enumerate(types)}
        sizes = [
            [n.cpu_milli, n.memory_mib, n.disk_mib, *(n.gpus.get(each, 0) for each in types), 0] for n in self.nodes
        ]
        self.capacity: Amounts = np.array(sizes, np.int64).reshape(len(nodes), _SIZES + len(types) + 1).T.copy()
        self.free, self.soon = self.capacity.copy(), self.capacity.copy()
        self.is_shared = [node.open and node.dedicated_to is None for node in self.nodes]
        self.is_closed = [not (node.open or node.rented) and node.dedicated_to is None for node in self.nodes]
        self.shared: Columns = np.flatnonzero(self.is_shared)
        self.is_rented = [node.rented for node in self.nodes]
        self.has_rented = any(self.is_rented)
        self.owned: Columns = self.shared  # these two divide the shared nodes between them
        self.rented: Columns = self.shared[:0]
        if self.has_rented:
            is_rented = np.array(self.is_rented)[self.shared]
            self.owned, self.rented = self.shared[~is_rented], self.shared[is_rented]
        owned: dict[str, list[int]] = {}
        for column, node in enumerate(self.nodes):
            if node.open and node.dedicated_to is not None:
                owned.setdefault(node.dedicated_to, []).append(column)
        self.dedicated = {tenant: np.array(columns) for tenant, columns in owned.items()}
        self._needs: dict[Shape, list[tuple[int, int]]] = {}

    def fork(self) -> "Room":
        twin = copy.copy(self)
        twin.free, twin.soon = self.free.copy(), self.soon.copy()
        return twin

    def row(self, gpu_type: str) -> int:
        return self._rows.get(gpu_type, -1)

    def columns(self, run: Run) -> list[int]:
        return [self.column[node] for node in run.nodes]

    def shared_milli(self, shape: Shape, columns: Iterable[int]) -> int:
        return shape.gpus * WHOLE * sum(map(self.is_shared.__getitem__, columns))

    def rented_milli(self, shape: Shape, columns: Iterable[int]) -> int:
        """The part of `shared_milli` that is on rented nodes."""
        return self.shared_milli(shape, filter(self.is_rented.__getitem__, columns)) if self.has_rented else 0

    def without_spot(self, among: Columns) -> Columns:
        return among[[not self.nodes[column].spot for column in among.tolist()]] if self.has_rented else among

    def needs(self, shape: Shape) -> list[tuple[int, int]]:
        """Rows and amounts, GPUs first."""
        if (needs := self._needs.get(shape)) is None:
            sizes = enumerate((shape.cpu_milli, shape.memory_mib, shape.disk_mib))
            needs = self._needs[shape] = [(self.row(shape.gpu_type), shape.gpus), *(each for each in sizes if each[1])]
        return needs

    def fitting(self, amounts: Amounts, shape: Shape, among: Columns) -> Columns:
        (row, gpus), *sizes = self.needs(shape)
        fits = amounts[row] >= gpus
        if not np.count_nonzero(fits):  # the usual answer in a busy pool
            return among[:0]
        for row, need in sizes:
            fits &= amounts[row] >= need
        found: Columns = among[fits[among]]
        return found

    def without(self, among: Columns, columns: list[int]) -> Columns:
        stays = np.ones(len(self.nodes), bool)
        stays[columns] = False
        return among[stays[among]]

    def add(self, amounts: Amounts, shape: Shape, columns: Sequence[int], sign: int) -> None:
        for row, need in self.needs(shape):
            for column in columns:
                amounts[row, column] += sign * need

    def take(self, shape: Shape, columns: Sequence[int]) -> None:
        self.add(self.free, shape, columns, -1)
        self.add(self.soon, shape, columns, -1)

    def promise(self, shape: Shape, columns: Sequence[int]) -> None:
        self.add(self.soon, shape, columns, -1)
        self.free[:, columns] = np.minimum(self.free[:, columns], self.soon[:, columns])

    def tightest(self, shape: Shape, fitting: Columns) -> list[int]:
        """The fullest nodes that fit, which keeps the emptiest whole for large requests. Rented nodes come last."""
        if self.has_rented:
            return sorted(fitting.tolist(), key=lambda column: self._dearness(shape, column))[: shape.nodes]
        spare = self.free[self.row(shape.gpu_type)][fitting]
        if shape.nodes == 1:
            return [int(fitting[spare.argmin()])]
        return fitting[spare.argsort(kind="stable")[: shape.nodes]].tolist()  # type: ignore[no-any-return]

    def _dearness(self, shape: Shape, column: int) -> tuple[int, float, int]:
        """Room on a rented node that is in use is paid for anyway. An empty one could be given back."""
        node, spare = self.nodes[column], int(self.free[self.row(shape.gpu_type), column])
        if not node.rented:
            return 0, 0, spare
        gpus = node.gpus[shape.gpu_type]
        return (1, node.micros_per_hour / gpus, spare) if spare < gpus else (2, node.micros_per_hour, spare)
