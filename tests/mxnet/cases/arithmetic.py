"""Arithmetic, element by element, under each of its names."""

from tests.mxnet.case import Operand, case, data, exactly, whole

ELEMENTWISE = """elemwise_add _add _plus _Plus _grad_add elemwise_sub _sub _minus _Minus
elemwise_mul _mul _Mul _mod _Mod _maximum _Maximum _minimum _Minimum _hypot _Hypot _equal _Equal
_not_equal _Not_Equal _lesser _Lesser _lesser_equal _Lesser_Equal _greater _Greater _greater_equal
_Greater_Equal _logical_and _Logical_And _logical_or _Logical_Or _logical_xor _Logical_Xor"""
FAMILIES = """plus minus mul mod maximum minimum hypot equal not_equal lesser lesser_equal greater
greater_equal logical_and logical_or logical_xor"""
ANYWHERE = """BlockGrad stop_gradient identity _copy MakeLoss make_loss abs cos erf exp negative
reciprocal relu sigmoid sin tanh cbrt rcbrt degrees radians square"""
NEAR_ZERO = "arccos arcsin arcsinh arctan arctanh cosh expm1 log1p sinh"
ROUNDING = "ceil floor rint round trunc fix sign logical_not"


def positive(*shape: int) -> Operand:
    return data(*shape, low=0.2, high=3)


def older_name(family: str) -> str:
    return f"_{family.title().replace('_', '')}Scalar"


CASES = [
    *(case(op, whole(3, 4), whole(3, 4)) for op in ELEMENTWISE.split()),
    *(
        case(op, positive(2, 3), positive(2, 3))
        for op in ("elemwise_div", "_div", "_Div", "_power", "_Power")
    ),
    *(
        case(f"broadcast_{family}", whole(3, 1, 4), whole(2, 1))
        for family in [*FAMILIES.split(), "add", "sub"]
    ),
    *(case(op, positive(2, 1), positive(1, 3)) for op in ("broadcast_div", "broadcast_power")),
    *(
        case(op, whole(3, 4), scalar=scalar)
        for family in FAMILIES.split()
        for op, scalar in ((f"_{family}_scalar", 1), (older_name(family), -2.0))
    ),
    *(
        case(op, positive(2, 3), scalar=1.5)
        for family in ("Div", "Power", "RMinus", "RDiv", "RMod", "RPower")
        for op in (f"_{family.lower()}_scalar", f"_{family}Scalar")
    ),
    case("_mul_scalar", data(2, 3), scalar="-1e+18", is_int=False),
    case("_plus_scalar", whole(2, 3, dtype="int32"), scalar=3, is_int=True),
    *(case(op, data(2, 4)) for op in ANYWHERE.split()),
    *(case(op, positive(2, 4)) for op in ("log", "log2", "log10", "sqrt", "rsqrt")),
    *(
        case(op, exactly([-2.5, -1.5, -0.7, -0.5, 0, 0.2, 0.5, 1.5, 2.5, 2.7]))
        for op in ROUNDING.split()
    ),
    case("tan", data(2, 4, low=-1, high=1)),
    case("cast_storage", data(2, 3), stype="default"),
    *(
        case("Cast", data(2, 3, low=0, high=9), dtype=name)
        for name in ("int32", "uint8", "float16")
    ),
    case("cast", whole(2, 3, dtype="int64"), dtype="float32"),
    case("clip", data(2, 4), a_min=-0.5, a_max=1),
    case("clip", whole(2, 4, dtype="int32"), a_min=-1, a_max=1),
    case("add_n", data(2, 3), data(2, 3), data(2, 3), num_args=3),
    case("ElementWiseSum", data(2, 3), num_args=1),
    case("where", whole(3, 3), data(3, 3), data(3, 3)),
    case("where", exactly([0, 2, 0]), data(3, 3), data(3, 3)),
    case("_contrib_div_sqrt_dim", data(2, 3, 5)),
    *(case(op, data(2, 4, low=-0.9, high=0.9)) for op in NEAR_ZERO.split()),
    case("arccosh", data(2, 4, low=1, high=9)),
]
