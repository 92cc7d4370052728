"""Random messages of Triton's own ModelConfig class, written out in many styles."""

import json
import math
import random
import runpy
from collections.abc import Iterator
from importlib.metadata import distribution
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import FieldDescriptor as Field

# By its path, since importing tritonclient.grpc would need grpcio.
SCHEMA = distribution("tritonclient").locate_file("tritonclient/grpc/model_config_pb2.py")
ModelConfig = runpy.run_path(str(SCHEMA))["ModelConfig"]

RANGES = {
    Field.TYPE_INT32: (-(2**31), 2**31 - 1),
    Field.TYPE_UINT32: (0, 2**32 - 1),
    Field.TYPE_INT64: (-(2**63), 2**63 - 1),
    Field.TYPE_UINT64: (0, 2**63 - 1),
}
REALS = [0.0, 1.0, -0.1, 2.5e-7, 1e20, 3.4028234663852886e38, math.inf, -math.inf, math.nan]
CHARACTERS = "aZ07f _#\"'\\?{}[]<>:,;\a\t\r\n\x7f\u00e9\u00a0\u20ac\ufeff\U0001f600"


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def random_scalar(rng: random.Random, field: Any) -> object:
    if field.type in RANGES:
        least, most = RANGES[field.type]
        return rng.choice([least, most, rng.randint(least, most), rng.randrange(20)])
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == Field.TYPE_STRING:
        return "".join(rng.choices(CHARACTERS, k=rng.randrange(6)))
    return rng.random() < 0.7 if field.type == Field.TYPE_BOOL else rng.choice(REALS)


def fill(rng: random.Random, message: Any, density: float) -> None:
    message.SetInParent()
    fields = message.DESCRIPTOR.fields
    for field in rng.sample(list(fields), len(fields)):
        if rng.random() > density:
            continue
        member = getattr(message, field.name)
        for _ in range(rng.randint(1, 2) if field.is_repeated else 1):
            if is_map(field):
                key, value = field.message_type.fields
                if value.message_type:
                    fill(rng, member[random_scalar(rng, key)], density)
                else:
                    member[random_scalar(rng, key)] = random_scalar(rng, value)
            elif field.message_type:
                fill(rng, member.add() if field.is_repeated else member, density)
            elif field.is_repeated:
                member.append(random_scalar(rng, field))
            else:
                setattr(message, field.name, random_scalar(rng, field))


def random_config(rng: random.Random, density: float) -> Any:
    message = ModelConfig()
    fill(rng, message, density)
    return message


def typed_character(rng: random.Random, character: str, quote: str) -> str:
    code = ord(character)
    forms = [
        "".join(f"\\{byte:03o}" for byte in character.encode()),
        "".join(f"\\x{byte:02X}" for byte in character.encode()),
    ]
    if character != "\\":  # Protobuf's Python reader would unescape that twice.
        forms.append(f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}")
    escapes = {"\\": "\\\\", quote: "\\" + quote, "\n": "\\n", "\r": "\\r", "\a": "\\a"}
    return rng.choice(forms + 3 * [escapes.get(character, character)])


def typed_value(rng: random.Random, field: Any, value: Any) -> str:
    if field.message_type:
        return rng.choice(["{%s}", "<%s>", "{ %s }"]) % typed_fields(rng, value.ListFields())
    if field.enum_type:
        return rng.choice([field.enum_type.values_by_number[value].name, str(value)])
    if field.type == Field.TYPE_BOOL:
        return rng.choice([str(value), str(value).lower(), "ft"[value], "01"[value]])
    if field.type == Field.TYPE_STRING:
        cut = rng.randint(0, len(value))
        parts = rng.choice([[value], [value[:cut], value[cut:]]])
        return "\n".join(
            quote + "".join(typed_character(rng, character, quote) for character in part) + quote
            for part, quote in zip(parts, rng.choices("'\"", k=2), strict=False)
        )
    if field.type in RANGES:
        form = rng.choice(["{}", "0x{:x}", "0X{:X}", "0{:o}"])
        return ("-" if value < 0 else "") + form.format(abs(value))
    if not math.isfinite(value):
        return rng.choice([repr(value), json.dumps(value)])
    return rng.choice([repr(value), f"{value:.17E}", f"{value!r}f"])


def typed_fields(rng: random.Random, fields: list[tuple[Any, Any]]) -> str:
    """As a person might type them, within what protobuf accepts."""
    written = []
    for field, value in rng.sample(fields, len(fields)):
        if is_map(field):
            parts = field.message_type.fields
            pairs = (list(zip(parts, pair, strict=True)) for pair in sorted(value.items()))
            items = ["{" + typed_fields(rng, pair) + "}" for pair in pairs]
        else:
            values = value if field.is_repeated else [value]
            items = [typed_value(rng, field, item) for item in values]
        if field.is_repeated and rng.random() < 0.6:
            cut = rng.randint(1, len(items))
            items = ["[" + rng.choice([",", " ,\n"]).join(items[:cut]) + "]", *items[cut:]]
        for item in items:
            colon = rng.choice([":", " : ", *(["", " "] if field.message_type else [])])
            after = rng.choice([" ", "\n", "\r\n\t", ",", " ;", " # it's {not} \"read\n"])
            written.append(field.name + colon + item + after)
    return "".join(written)


def texts_of(rng: random.Random, message: Any) -> Iterator[str]:
    yield text_format.MessageToString(message)
    yield text_format.MessageToString(
        message,
        as_utf8=False,
        as_one_line=True,
        use_short_repeated_primitives=True,
        pointy_brackets=True,
    )
    yield typed_fields(rng, message.ListFields())


def jsons_of(message: Any) -> Iterator[str]:
    yield json_format.MessageToJson(message, use_integers_for_enums=True)
    yield json_format.MessageToJson(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
