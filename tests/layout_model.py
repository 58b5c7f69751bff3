"""Random layouts, and where their elements lie, worked out with NumPy's padding and reshaping instead of strides."""

import math
from dataclasses import dataclass

import numpy as np

PADDING, GAP = -1, -2


@dataclass
class Model:
    """Each axis is "sep", "vec", "c", ("pad", n) or ("block", n). `order` lists the nested ones from the slowest."""

    kinds: list
    order: list

    @classmethod
    def random(cls, rng, shape):
        kinds = []
        for extent in shape:
            choices = ["c", "c", ("pad", rng.choice([2, 5, 16])), *[("block", rng.choice([2, 3, 4, 8, 40]))] * 2]
            if extent <= 5:
                choices += ["sep"] * (kinds.count("sep") < 2) + ["vec"] * 2 * ("vec" not in kinds)
            kinds.append(rng.choice(choices))
        order = [axis for axis, kind in enumerate(kinds) if kind not in ("sep", "vec")]
        rng.shuffle(order)
        return cls(kinds, order)

    @property
    def tags(self):
        def tag(axis, kind):
            if axis not in self.order:
                return kind
            return f"N{self.order[::-1].index(axis)}" + ("" if kind == "c" else f"({kind[0]}={kind[1]})")

        return ",".join(tag(axis, kind) for axis, kind in enumerate(self.kinds))

    def cells(self, shape):
        """One row for each buffer. A cell holds the number of its element in C order, PADDING or GAP."""
        blocks = [
            kind[1] if kind[0] == "block" else (4 if extent == 3 else extent) if kind == "vec" else 1
            for kind, extent in zip(self.kinds, shape, strict=True)
        ]
        counts = [-(-extent // block) for extent, block in zip(shape, blocks, strict=True)]
        cells = np.full(np.multiply(counts, blocks, dtype=int, casting="unsafe"), PADDING)
        cells[tuple(map(slice, shape))] = np.arange(math.prod(shape)).reshape(shape)
        cells = cells.reshape([size for pair in zip(counts, blocks, strict=True) for size in pair])

        separate = [axis for axis, kind in enumerate(self.kinds) if kind == "sep"]
        vector = [axis for axis, kind in enumerate(self.kinds) if kind == "vec"]
        others = [axis for axis in range(len(shape)) if axis not in vector]
        cells = cells.transpose(
            [2 * axis for axis in separate + self.order + vector] + [2 * axis + 1 for axis in others + vector]
        )
        for depth, axis in reversed(list(enumerate(self.order, len(separate)))):
            cells = cells.reshape((*cells.shape[:depth], -1))
            if self.kinds[axis][0] == "pad":
                after = -cells.shape[-1] % self.kinds[axis][1]
                cells = np.pad(cells, [(0, 0)] * depth + [(0, after)], constant_values=GAP)
        return cells.reshape(math.prod(shape[axis] for axis in separate), -1)

    def buffers(self, a, padding=0, gap=0):
        """The buffers that hold `a`, with the given bytes in the other cells."""
        fill = np.repeat(np.array([gap, padding], np.uint8), a.itemsize).tobytes()
        values = np.frombuffer(np.ascontiguousarray(a).tobytes() + fill, f"V{a.itemsize}")
        return [values[row].view(a.dtype) for row in self.cells(a.shape)]


def random_shape(rng, most):
    shape = []
    for _ in range(rng.randrange(5)):
        extent = rng.choice([1, 2, 3, 3, 4, 5, 8, 17, 40, 67])
        shape += [extent] * (math.prod(shape) * extent <= most)
    return tuple(shape)
