"""Steps that move elements, or work with shapes."""

import numpy as np
from onnx import numpy_helper

from tests.onnx.random_graphs.draft import Draft, Value, require

RANKS = range(1, 5)


def shape_list(g: Draft, sizes: list[int]) -> Value:
    """Where it can, it takes sizes from other values' shapes, as exporters do."""
    if not sizes or g.chance():
        return g.setting(sizes)
    parts = []
    for size in sizes:
        if model := g.reuse(lambda value, size=size: size in value.shape):  # type: ignore[misc]
            axis = g.constant([model.shape.index(size)])
            parts.append(g.add("Gather", g.add("Shape", model), axis))
        else:
            parts.append(g.constant([size]))
    return g.add("Concat", *parts, axis=0)


def reshape(g: Draft) -> None:
    x = g.tensor()
    sizes = list(x.shape) if g.chance(0.7) else g.random.permutation(x.shape).tolist()
    at = g.between(0, x.rank)
    if at + 1 < x.rank and g.chance():
        sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
    elif at < x.rank and sizes[at] % 2 == 0:
        sizes[at : at + 1] = [2, sizes[at] // 2]
    else:
        sizes.insert(at, 1)
    if not x.array.size:
        g.add("Reshape", x, shape_list(g, sizes), allowzero=1)
        return
    if x.rank and sizes[0] == x.shape[0] and g.chance():
        sizes[0] = 0
    if g.chance():
        sizes[g.between(0, len(sizes) - 1)] = -1
    g.add("Reshape", x, shape_list(g, sizes))


def regroup(g: Draft) -> None:
    x = g.tensor()
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance():
        g.add_moved(13, "Squeeze", x, "axes", ones[: g.between(1, len(ones))])
    elif g.chance(0.6):
        g.add_moved(13, "Unsqueeze", x, "axes", [g.axis(x.rank + 1)])
    elif g.chance(0.7):
        g.add("Flatten", x, axis=g.between(0, x.rank))
    else:
        g.add("Identity", x)


def transpose(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    g.add(
        "Transpose", x, **({"perm": g.random.permutation(x.rank).tolist()} if g.chance(0.8) else {})
    )


def slicing(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    axes = g.axes(x.rank)
    steps = [g.choice([1, 1, 2, -1, -2] if g.opset >= 10 else [1]) for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        size = x.shape[axis]
        starts.append(g.between(-size, size) if g.chance() else -(step < 0))
        ends.append(g.between(-size - 1, size + 1) if g.chance(0.3) else np.sign(step) * 2**62)
    if g.opset < 10:
        g.add("Slice", x, starts=starts, ends=ends, axes=axes)
    else:
        g.add("Slice", x, *(g.setting(each) for each in (starts, ends, axes, steps)))


def concat(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    axis, sizes = g.axis(x.rank), list(x.shape)
    sizes[axis] = g.size()
    twin = g.reuse(lambda value: value.shape == x.shape and value.dtype == x.dtype) or x
    parts = [g.choice([x, twin, g.weight(*sizes, dtype=x.dtype)]) for _ in range(g.between(0, 2))]
    g.add("Concat", *parts, x, axis=axis)


def split(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    axis = g.axis(x.rank)
    first = g.between(0, x.shape[axis])
    sizes = [first, x.shape[axis] - first]
    if g.opset >= 13:
        g.add_with_outputs(2, "Split", x, g.setting(sizes), axis=axis)
    else:
        g.add_with_outputs(2, "Split", x, split=sizes, axis=axis)


def repeat(g: Draft) -> None:
    x = g.tensor()
    if x.rank and g.chance():
        g.add("Tile", x, g.setting([g.between(1, 2) for _ in x.shape]))
    else:
        g.add("Expand", x, shape_list(g, list(g.partner(x.shape, x.dtype).shape)))


def pad(g: Draft) -> None:
    x = g.tensor("fiu", RANKS)
    mode = g.choice(["constant", "constant", "edge", "reflect"] + ["wrap"] * (g.opset >= 19))
    pads = [g.between(0, 2 if mode == "constant" else min(2, size - 1)) for size in x.shape * 2]
    if g.opset >= 11 and mode == "constant" and g.chance():
        g.add("Pad", x, g.setting(pads), g.setting(3, x.dtype))
    else:
        g.add_moved(11, "Pad", x, "pads", pads, mode=mode)


def indices(g: Draft, size: int, shape: list[int]) -> Value:
    require(size)
    drawn = g.random.integers(-size * (g.opset >= 11), size, shape)
    return (g.constant if g.chance() else g.input)(np.asarray(drawn, g.choice(["i8", "i4"])))


def gather(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    axis, sizes = g.axis(x.rank), list(x.shape)
    if g.chance(0.6):
        shape = [g.size() for _ in range(g.between(0, 2))]
        g.add("Gather", x, indices(g, x.shape[axis], shape), axis=axis)
    else:
        sizes[axis] = g.size()
        g.add("GatherElements", x, indices(g, x.shape[axis], sizes), axis=axis)


def scatter(g: Draft) -> None:
    x = g.tensor("fi", RANKS)
    axis, sizes = g.axis(x.rank), list(x.shape)
    attributes = g.some(reduction=g.choice(["add", "mul"] + ["max", "min"] * (g.opset >= 18)))
    sizes[axis] = g.between(1, 3) if attributes else 1  # Or the order of writes would matter.
    operands = indices(g, x.shape[axis], sizes), g.weight(*sizes, dtype=x.dtype)
    g.add("ScatterElements", x, *operands, axis=axis, **attributes)


def by_coordinates(g: Draft) -> None:
    x = g.tensor("fi", RANKS)
    depth = g.between(1, x.rank)
    require(x.array.size)
    places = g.random.permutation(np.argwhere(np.ones(x.shape[:depth])))[: g.between(1, 3)]
    if g.chance():
        g.add("GatherND", x, g.setting(places))
    else:
        updates = g.weight(len(places), *x.shape[depth:], dtype=x.dtype)
        g.add("ScatterND", x, g.setting(places), updates)


def selection(g: Draft) -> None:
    """The result's size depends on the data."""
    x = g.tensor(ranks=RANKS)
    axis = g.axis(x.rank)
    if g.chance():
        g.add("Compress", x, g.weight(x.shape[axis], dtype=bool), axis=axis)
    else:
        places = g.add("NonZero", x)
        g.add("GatherND", x, g.add("Transpose", places))


def distinct(g: Draft) -> None:
    g.add_with_outputs(4, "Unique", g.tensor("fi", [1]))


def one_hot(g: Draft) -> None:
    depth, shape = g.between(1, 4), [g.size() for _ in range(g.between(1, 2))]
    operands = indices(g, depth, shape), g.setting(depth), g.weight(2)
    g.add("OneHot", *operands, axis=g.axis(len(shape) + 1))


def from_sizes(g: Draft) -> None:
    x = g.tensor(ranks=RANKS)
    if g.chance():
        element = numpy_helper.from_array(g.data([1], g.choice([np.float32, np.int64])))
        g.add("ConstantOfShape", g.add("Shape", x, **g.some(start=1)), value=element)
    else:
        size = g.add("Gather", g.add("Shape", x), g.constant(g.axis(x.rank)))
        limit = g.add(g.choice(["Add", "Sub", "Mul", "Div", "Min"]), size, g.constant(2))
        g.add("Range", g.setting(g.between(-1, 1)), limit, g.constant(g.between(1, 2)))


def triangle(g: Draft) -> None:
    x = g.tensor(ranks=range(2, 5))
    g.add("Trilu", x, *[g.setting(g.between(-2, 2))] * g.chance(), **g.some(upper=0))


def blocks(g: Draft) -> None:
    x = g.tensor("f", [4])
    if x.shape[1] % 4 == 0:
        g.add("DepthToSpace", x, blocksize=2, **g.some(mode="CRD"))
    else:
        require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
        g.add("SpaceToDepth", x, blocksize=2)


STEPS = [
    *(reshape, reshape, regroup, transpose, transpose, slicing, slicing, concat, split, repeat),
    *(
        pad,
        gather,
        scatter,
        by_coordinates,
        selection,
        distinct,
        one_hot,
        from_sizes,
        triangle,
        blocks,
    ),
]
