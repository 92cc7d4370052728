"""Steps that spell a function in pieces, as the passes recognise it, or that just miss it."""

import math

from tests.onnx.random_graphs.draft import Draft, Value, require
from tests.onnx.random_graphs.layers import add_tail

MISS = 0.08


def number(g: Draft, meant: float) -> Value:
    shape = [1] * g.between(1, 4) if g.chance(MISS) else []
    return g.constant(g.data(shape) * 0 + (meant * 1.25 if g.chance(MISS) else meant), "f4")


def same(g: Draft, x: Value) -> Value:
    return g.add("Neg", x) if g.chance(MISS) else x


def commuted(g: Draft, type: str, a: Value, b: Value) -> Value:
    return g.add(type, *[a, b][:: g.choice([1, -1])])


def scaled(g: Draft, x: Value, factor: float) -> Value:
    if g.chance():
        return g.add("Div", x, number(g, 1 / factor))
    return commuted(g, "Mul", x, number(g, factor))


def raised(g: Draft, x: Value, power: int) -> Value:
    if power == 1:
        return same(g, x)
    if g.chance():
        return g.add("Pow", x, g.constant(power + 2 * g.chance(MISS), "f4"))
    return commuted(g, "Mul", x, raised(g, x, power - 1))


def reduced(g: Draft, type: str, x: Value, axes: list[int]) -> Value:
    since = 13 if type == "ReduceSum" else 18
    axes = g.axes(x.rank) if g.chance(MISS) else axes
    return g.add_moved(since, type, x, "axes", axes, keepdims=int(not g.chance(MISS)))


def gelu(g: Draft) -> None:
    x = g.tensor("s")
    if g.chance():
        curve = g.add("Erf", scaled(g, same(g, x), math.sqrt(0.5)))
    else:
        cubic = commuted(g, "Add", same(g, x), scaled(g, raised(g, x, 3), 0.044715))
        curve = g.add("Tanh", scaled(g, cubic, math.sqrt(2 / math.pi)))
    factors, half = [x, commuted(g, "Add", curve, number(g, 1))], g.between(0, 2)
    y = commuted(g, "Mul", *(scaled(g, f, 0.5) if i == half else f for i, f in enumerate(factors)))
    if half == 2:
        scaled(g, y, 0.5)


def gated(g: Draft) -> None:
    x = g.tensor("s")
    if g.chance():
        gate = g.add("Sigmoid", same(g, x))
    else:
        gate = g.add("HardSigmoid", same(g, x), alpha=0.2 if g.chance(MISS) else 1 / 6)
    commuted(g, "Mul", x, gate)


def layer_norm(g: Draft) -> None:
    x = g.tensor("s", range(1, 5))
    require(x.array.size)
    axes = list(range(g.between(0, x.rank - 1), x.rank))
    centred = g.add("Sub", x, reduced(g, "ReduceMean", same(g, x), axes)) if g.chance(0.7) else x
    variance = reduced(g, "ReduceMean", raised(g, centred, 2), axes)
    deviation = g.add("Sqrt", commuted(g, "Add", variance, number(g, 0.01)))
    if g.chance(0.7):
        y = g.add("Div", same(g, centred), deviation)
    else:
        y = commuted(g, "Mul", same(g, centred), g.add("Reciprocal", deviation))
    add_tail(g, y, -1)


def softmax(g: Draft) -> None:
    x = g.tensor("s", range(1, 5))
    require(x.array.size)
    for _ in range(g.between(0, 2)):
        x = scaled(g, x, 0.3) if g.chance() else commuted(g, "Add", x, g.partner(x.shape, x.dtype))
    axes = [g.axis(x.rank)]
    if g.chance():
        g.add(g.choice(["Softmax", "LogSoftmax"]), x, axis=axes[0])
        return
    if g.chance(0.7):
        x = g.add("Sub", x, reduced(g, "ReduceMax", same(g, x), axes))
    powers = g.add("Exp", x)
    g.add("Div", powers, reduced(g, "ReduceSum", same(g, powers), axes))


STEPS = [gelu, gated, layer_norm, softmax]
