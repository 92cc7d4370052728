"""Models with branches, loops, functions, sequences and shapes that depend on data."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import parser

from tests.support import Array

Feeds = dict[str, Array]


@dataclass(frozen=True)
class Example:
    graph: str
    runs: tuple[Feeds, ...]
    opset: int = 18
    functions: str = ""

    def model(self) -> onnx.ModelProto:
        head = f'<ir_version: 10, opset_import: ["": {self.opset}, "local": 1]>'
        return parser.parse_model(f"{head} main {self.graph} {self.functions}")


def floats(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def ints(value: object) -> Array:
    return np.array(value, np.int64)


def function(text: str, opset: int = 18, overload: str = "") -> str:
    extra = f', overload: "{overload}"' if overload else ""
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]{extra}> {text}\n'


def doubling(depth: int, nodes: str = "y = Neg(x)") -> str:
    """Functions that make `nodes` 2 ** depth times."""
    calls = "F{0}(x) => (y) {{ t = local.F{1}(x) y = local.F{1}(t) }}"
    leaf = function(f"F{depth}(x) => (y) {{ {nodes} }}")
    return "".join(function(calls.format(i, i + 1)) for i in range(depth)) + leaf


CALL = "(float[2] x) => (float[2] y) { y = local.F0(x) }"
YES, NO = np.array(True), np.array(False)

EXAMPLES = {
    "branches capture, and differ in size": Example(
        """(bool c, float[n,3] x) => (float[?,3] y, float[?,3] z) <float[3] w = {1,2,3}> {
        h = Relu(x)
        y, r = If(c) <
            then_branch = a () => (float[?,3] t, float[?,3] u) { t = Mul(h, w) u = Identity(x) },
            else_branch = b () => (float[?,3] t2, float[?,3] u) <float[1,3] v = {4,5,6}> {
                t2 = Concat<axis=0>(x, h) u = Identity(v) }>
        z = Add(r, w) }""",
        tuple({"c": c, "x": floats(n, 3)} for c in (YES, NO) for n in (2, 0, 5)),
    ),
    "a branch on a size": Example(
        """(float[n] x) => (float[?] y) <int64 two = {2}> {
        n = Size(x) c = Greater(n, two)
        y = If(c) <then_branch = a () => (float[?] t) { t = Neg(x) },
                   else_branch = b () => (float[?] t) { t = Concat<axis=0>(x, x) }> }""",
        tuple({"x": floats(n)} for n in (1, 3, 2)),
    ),
    "a known branch is taken at load, whatever the other's rank": Example(
        """(float[1,n] x) => (float[n] y) <int64[1] one = {1}, int64[1] zero = {0}> {
        s = Shape<end=1>(x) c = Equal(s, one)
        y = If(c) <then_branch = a () => (float[n] t) { t = Squeeze(x, zero) },
                   else_branch = b () => (float[1,n] t) { t = Identity(x) }> }""",
        ({"x": floats(1, 4)},),
    ),
    "a size in a branch that is skipped proves nothing": Example(
        """(bool c, float[n] x) => (float[?] y, bool[1] small)
            <int64[1] three = {3}, int64[1] zero = {0}> {
        s = Shape(x) less = Sub(s, three)
        y = If(c) <then_branch = a () => (float[?] t) { t = ConstantOfShape(less) },
                   else_branch = b () => (float[?] t) { t = Neg(x) }>
        again = Sub(s, three) small = Less(again, zero) }""",
        ({"c": NO, "x": floats(2)}, {"c": YES, "x": floats(5)}),
    ),
    "a loop grows what it carries, and stops on data": Example(
        """(int64 most, bool go, float[n] x) => (float[?] y, float total, float[?] sums)
            <float limit = {40}, float start = {0}> {
        y, total, sums = Loop(most, go, x, start) <body = b (int64 i, bool c, float[?] v, float t)
                => (bool more, float[?] w, float u, float s) {
            a = Abs(v) w = Concat<axis=0>(a, x) s = ReduceSum<keepdims=0>(a) u = Add(t, s)
            more = Less(u, limit) }> }""",
        tuple(
            {"most": ints(most), "go": go, "x": floats(n)}
            for most, go, n in ((99, YES, 2), (3, YES, 1), (0, YES, 2), (5, NO, 2), (-1, YES, 2))
        ),
    ),
    "a loop slices by its trip, swaps, and passes a value through": Example(
        """(float[n,2] x, float[2] p) => (float[2] a, float[2] b, float[2] k, float[?,1,2] rows)
            <bool yes = {1}, int64[1] zero = {0}, int64[1] one = {1}, float[2] q = {1,2}> {
        s = Shape<end=1>(x) n = Squeeze(s)
        a, b, k, rows = Loop(n, yes, p, q, p) <body = g (int64 i, bool c, float[2] u, float[2] v,
                float[2] same) => (bool d, float[2] v2, float[2] w, float[2] same2, float[1,2] r) {
            d = Identity(c) from = Unsqueeze(i, zero) to = Add(from, one) r = Slice(x, from, to)
            flat = Squeeze(r, zero) w = Add(u, flat)
            v2 = Identity(v) same2 = Identity(same) }> }""",
        tuple({"x": floats(n, 2), "p": floats(2)} for n in (3, 40, 1)),
    ),
    "a loop reads what starts empty, but only on later trips": Example(
        """(int64 n, float[1] x) => (float[?] y)
            <bool yes = {1}, int64 zero = {0}, int64[1] last = {-1}, float[0] none = {}> {
        y = Loop(n, yes, none) <body = g (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
            d = Identity(c) later = Greater(i, zero)
            e = If(later) <
                then_branch = a () => (float[1] t) { p = Gather(v, last) t = Add(p, x) },
                else_branch = b () => (float[1] t) { t = Identity(x) }>
            w = Concat<axis=0>(v, e) }> }""",
        tuple({"n": ints(n), "x": floats(1)} for n in (0, 20)),
    ),
    "loops and branches nest, and read a weight from outside": Example(
        """(float[2,2] x, int64 n) => (float[2,2] y, float[2,2] z)
            <bool yes = {1}, int64 two = {2}, int64 zero = {0}, float[2,2] w = {0.5,0.1,-0.3,0.8}> {
        folded = Transpose(w)
        y = Loop(n, yes, x) <body = outer (int64 i, bool c, float[2,2] v)
                => (bool d, float[2,2] o) {
            d = Identity(c)
            o = Loop(i, yes, v) <body = inner (int64 j, bool e, float[2,2] u)
                    => (bool f, float[2,2] p) {
                f = Identity(e) m = Mod(j, two) even = Equal(m, zero)
                p = If(even) <then_branch = a () => (float[2,2] t) {
                                  s = MatMul(u, folded) t = Add(s, x) },
                              else_branch = b () => (float[2,2] t) { t = Tanh(u) }> }> }>
        z = MatMul(y, folded) }""",
        tuple({"x": floats(2, 2), "n": ints(n)} for n in (0, 4)),
    ),
    "a scan along other axes, in both directions": Example(
        """(float[2] h, float[2,t] x, float[t,2] k) => (float[2] last, float[2,t] a, float[t,2] b) {
        last, a, b = Scan(h, x, k) <num_scan_inputs=2, scan_input_axes=[-1,0],
            scan_input_directions=[0,1], scan_output_axes=[1,0], scan_output_directions=[1,0],
            body = g (float[2] s, float[2] u, float[2] v) => (float[2] n, float[2] p, float[2] q) {
                m = Mul(s, v) n = Add(m, u) p = Neg(n) q = Identity(v) }> }""",
        tuple({"h": floats(2), "x": floats(2, t), "k": floats(t, 2)} for t in (1, 5)),
    ),
    "a scan of a batch": Example(
        """(float[b,2] h, float[b,t,2] x) => (float[b,2] last, float[b,t,2] all) {
        last, all = Scan("", h, x) <num_scan_inputs=1, directions=[1],
            body = g (float[2] s, float[2] u) => (float[2] n, float[2] p) {
                n = Add(s, u) p = Identity(n) }> }""",
        ({"h": floats(3, 2), "x": floats(3, 4, 2)},),
        opset=8,
    ),
    "functions take attributes, defaults and gaps, and call each other": Example(
        """(float[n,3] x) => (float[n,3] a, float[n,3] b, float[n,3] c, float[n,3] d)
            <float top = {0.5}> {
        a = local.Leaky<slope=0.5>(x) b = local.Leaky(x) c = local.Both<s=0.3>(x, "", top)
        d = local.Both(x) }""",
        ({"x": floats(2, 3)}, {"x": floats(7, 3)}),
        functions=function(
            "Leaky<slope: float = 0.2>(x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"
        )
        + function("""Both<s>(x, low, high) => (y) {
            a = LeakyRelu<alpha: float = @s>(x) b = local.Leaky(a) y = Clip(b, low, high) }""")
        + function("Unused(x) => (y) { y = local.Missing(x) }"),
    ),
    "overloads, and a branch inside a function": Example(
        """(float[3] x, bool c) => (float[3] a, float[3] b) {
        a = local.F:one(x) b = local.F:two<k=3.0>(x, c) }""",
        ({"x": floats(3), "c": YES}, {"x": floats(3), "c": NO}),
        functions=function("F(x) => (y) { y = Neg(x) }", overload="one")
        + function(
            """F<k>(x, c) => (y) { y = If(c) <
            then_branch = a () => (float[3] t) {
                f = Constant<value_float: float = @k>() t = Mul(x, f) },
            else_branch = b () => (float[3] t) { t = Abs(x) }> }""",
            overload="two",
        ),
    ),
    "sequences of known length": Example(
        """(float[n,5] x, int64[2] cuts)
            => (float[?,?,?] a, float[?,?] b, int64 count, float[?,?] c)
            <int64 two = {2}, int64 back = {-2}, float[1,2] w = {7,8}> {
        columns = SplitToSequence<axis=1, keepdims=0>(x) fewer = SequenceErase(columns, back)
        pair = SequenceErase(fewer) wide = ConcatFromSequence<axis=-1, new_axis=1>(pair)
        none = SequenceEmpty() one = SequenceInsert(none, wide)
        a = ConcatFromSequence<axis=0, new_axis=1>(one) count = SequenceLength(pair)
        parts = SplitToSequence<axis=1>(x, two) first = SequenceAt(parts, back) v = Neg(w)
        held = SequenceConstruct(v, first) more = SequenceInsert(held, w, back)
        b = ConcatFromSequence<axis=0>(more)
        halves = SplitToSequence<axis=1>(x, cuts) c = SequenceAt(halves, back) }""",
        ({"x": floats(2, 5), "cuts": ints([1, 4])}, {"x": floats(3, 5), "cuts": ints([5, 0])}),
    ),
    "optionals that hold tensors": Example(
        """(float[n] x) => (float[n] y, bool has, bool lacks) {
        o = Optional(x) has = OptionalHasElement(o) lacks = OptionalHasElement()
        e = OptionalGetElement(o) y = Neg(e) }""",
        ({"x": floats(2)},),
    ),
    "one count decides another": Example(
        """(float[n] x) => (float[?] kept, float[?] y, int64[1] size, float[n] early)
            <float zero = {0}, int64[1] front = {0}> {
        early = Exp(x) up = Greater(x, zero) flags = Cast<to=7>(up) count = ReduceSum(flags)
        kept = Slice(early, front, count) up2 = Greater(kept, zero) flags2 = Cast<to=7>(up2)
        count2 = ReduceSum(flags2) both = Add(count, count2) y = Expand(zero, both)
        size = Shape(y) }""",
        ({"x": floats(30)}, {"x": -floats(30)}, {"x": floats(3)}, {"x": -abs(floats(4))}),
    ),
    "an input is a shape, an operand and an output": Example(
        """(float[12] x, int64[2] sizes) => (float[?,?] y, int64[2] twice, int64[2] same) {
        y = Reshape(x, sizes) twice = Add(sizes, sizes) same = Identity(sizes) }""",
        tuple({"x": floats(12), "sizes": ints(each)} for each in ([3, 4], [-1, 6], [3, 4])),
    ),
}

# Each is within the limit on nodes, and would take memory out of all proportion to its file.
BLOATED = {
    "a large lowering, repeated": Example(
        "(float[n,n] x) => (float[n,n] y) { y = local.F0(x) }",
        (),
        functions=doubling(8, 'y = Einsum<equation="ii,jj,kk,ll,ij->ij">(x, x, x, x, x)'),
    ),
    "a constant, repeated": Example(
        CALL,
        (),
        functions=doubling(
            10, f"c = Constant<value=double[6000] {{{'1,' * 5999}1}}>() y = CastLike(c, x)"
        ),
    ),
    "a long sequence": Example(
        """(float[4096,n] x) => (float[4096,n] y) {
        s = SplitToSequence<keepdims=0>(x) y = ConcatFromSequence<axis=0, new_axis=1>(s) }""",
        (),
    ),
}
