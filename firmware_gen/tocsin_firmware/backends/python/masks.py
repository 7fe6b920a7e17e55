"""Crowns in one long integer, so that each step below is a loop in C and not in bytecode.

Each tree is a lane of one or more bytes. After the masks are applied, the number of zeros at the
foot of a lane is its tree's exit; they are counted for all lanes at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from tocsin_firmware.backends.forest_layout.bitvector import Crowns, Traffic
from tocsin_firmware.backends.forest_layout.cost_model import ForestPlan
from tocsin_firmware.backends.python.branches import Branches
from tocsin_firmware.backends.python.module import Module
from tocsin_firmware.floats import Array

_BIT_MASKS = ("55", "33", "0f")
_MAX_TO_PAIR = 16  # two such exits make one byte, and one look-up serves both trees


@dataclass(frozen=True)
class Region:
    """The lanes of one width. The first trees have partners, whose lanes follow all of theirs."""

    room: int
    start: int
    trees: list[int]
    partners: list[int]


class Masks:
    def __init__(self, traffic: Traffic, choice: ForestPlan) -> None:
        self._traffic = traffic
        self.crowns = Crowns.of(traffic, choice.priority, choice.room)
        self._start, self._regions, bits = np.zeros(len(choice.room), np.int64), [], 0
        for room in np.unique(choice.room[choice.room > 0]).tolist():
            paired, partners, single = [], [], []
            for output in np.unique(traffic.forest.output).tolist():
                mine = (choice.room == room) & (traffic.forest.output == output)
                alike = np.flatnonzero(mine).tolist()
                half = len(alike) // 2 if room <= _MAX_TO_PAIR else 0
                paired += alike[:half]
                partners += alike[half : 2 * half]
                single += alike[2 * half :]
            self._regions.append(Region(room, bits, paired + single, partners))
            lanes = paired + single + partners
            self._start[lanes] = bits + room * np.arange(len(lanes))
            bits += room * len(lanes)
        self.bytes = bits // 8

    def terms(
        self,
        ranks: Mapping[int, tuple[Array, str]],
        v: Sequence[str],
        branches: Branches,
        module: Module,
    ) -> list[tuple[int, str]]:
        """Writes the statements. `ranks` gives each input's edges, and its rank as an expression.
        Returns what to add to each output."""
        forest, crowns = self._traffic.forest, self.crowns
        sources = np.unique(forest.feature[crowns.splits]).tolist()
        rows = [f"{self._table(at, ranks[at][0], module)}[{ranks[at][1]}]" for at in sources]
        still_open = module.total(rows, " & ")
        starts = [self._start[region.trees + region.partners].tolist() for region in self._regions]
        feet = module.constant(hex(sum(1 << start for some in starts for start in some)))
        every = module.constant(_ones(self.bytes))
        ones = module.assign(f"({still_open} - {feet}) & ({still_open} ^ {every})")
        terms = self._onward(ones, feet, v, branches, module)
        pairs, nibbles, halves = (module.constant(f"0x{b * self.bytes}") for b in _BIT_MASKS)
        counts = module.assign(f"{ones} - ({ones} >> 1 & {pairs})")
        module.statements.append(f"{counts} = ({counts} & {nibbles}) + ({counts} >> 2 & {nibbles})")
        module.statements.append(f"{counts} = {counts} + ({counts} >> 4) & {halves}")

        trees = self._traffic.tree[crowns.exits]
        order = np.lexsort([crowns.number, trees])
        listed = {}
        for exits in np.split(crowns.exits[order], np.flatnonzero(np.diff(trees[order])) + 1):
            values = forest.value[exits] * (forest.feature[exits, None] < 0)
            items = ", ".join(map(branches.packed, values.tolist()))
            listed[self._traffic.tree[exits[0]]] = f"({items})"
        for region in self._regions:
            names = module.unpack(self._exit_numbers(region, counts, module), len(region.trees))
            for tree, partner, name in zip_longest(region.trees, region.partners, names):
                table = listed[tree]
                if partner is not None:
                    table = module.constant(f"_pair({table}, {listed[partner]}, {region.room})")
                terms.append((int(forest.output[tree]), f"{table}[{name}]"))
        return terms

    def _onward(
        self, ones: str, feet: str, v: Sequence[str], branches: Branches, module: Module
    ) -> list[tuple[int, str]]:
        """Return terms that walk on in the trees whose exit is a split, and not a leaf."""
        forest, crowns = self._traffic.forest, self.crowns
        trees, is_split = self._traffic.tree[crowns.exits], forest.feature[crowns.exits] >= 0
        taken = module.assign(f"{ones} + {feet}") if is_split.any() else None
        terms = []
        for output in np.unique(forest.output[trees[is_split]]).tolist():
            mine = is_split & (forest.output[trees] == output)
            bits = (self._start[trees] + crowns.number)[mine].tolist()
            pairs = zip(bits, crowns.exits[mine].tolist(), strict=True)
            onward = module.constant("{}")
            for bit, node in pairs:
                module.definitions.append(f"{onward}[{bit}] = {branches.function(node)}")
            left = module.assign(f"{taken} & {module.constant(hex(sum(1 << bit for bit in bits)))}")
            call = f"_onward({left}, {onward}, {module.together(v)})"
            terms.append((output, f"({call} if {left} else 0)"))
        return terms

    def _table(self, source: int, edges: Array, module: Module) -> str:
        """Define an input's masks. They are built on import, from a list that is much shorter."""
        forest, crowns = self._traffic.forest, self.crowns
        mine = np.flatnonzero(forest.feature[crowns.splits] == source)
        splits = crowns.splits[mine]
        first = self._start[self._traffic.tree[splits]] + crowns.first[mine]
        rank = np.searchsorted(edges, forest.threshold[splits]) + 1
        listed = np.column_stack([rank, first, crowns.count[mine], forest.nan_left[splits]])
        flat = tuple(listed[np.argsort(rank)].ravel().tolist())
        return module.constant(f"_masks({self.bytes * 8}, {len(edges) + 1}, {flat})")

    def _exit_numbers(self, region: Region, counts: str, module: Module) -> str:
        """From the zeros counted in each byte, to one byte for each tree or pair of trees."""
        width = region.room // 8

        def cut(start: int, lanes: int) -> str:
            moved = f"{counts} >> {start}" if start else counts
            if start + lanes * region.room == self.bytes * 8:
                return f"({moved})"
            return f"({moved} & {module.constant(_ones(lanes * width))})"

        lanes, size = cut(region.start, len(region.trees)), width * len(region.trees)
        if region.partners:
            partners = cut(region.start + 8 * size, len(region.partners))
            lanes = f"({lanes} + {partners} * {region.room})"
        if width == 1:
            return f'{lanes}.to_bytes({size}, "little")'
        # The product gathers a lane's counts in its top byte.
        product = f'({lanes} * 0x{"01" * width}).to_bytes({size + width - 1}, "little")'
        return f"_top_bytes({product}, {width})"


def _ones(size: int) -> str:
    return f"(1 << {8 * size}) - 1"
