"""Seeds for the `config` target."""

import random
from collections.abc import Iterator

from tests.fuzz.config_samples import jsons_of, random_config, texts_of


def config_seeds() -> Iterator[bytes]:
    rng = random.Random(0)
    for _ in range(20):
        message = random_config(rng, 0.3)
        yield from (text.encode() for text in (*texts_of(rng, message), *jsons_of(message)))
    yield '\ufeffname\u00a0"\\ud83d\\ude00"\r\ninput [{dims [1,],},]'.encode()
    own = {"padding": "ids:2=-1.5, mask", "buckets": "16, 32", "memory_budget": "64MiB"}
    for key, value in own.items():
        yield f'parameters {{ key: "weir.{key}" value {{ string_value: "{value}" }} }}'.encode()
    yield b"input[" + b"{}," * 2000 + b"]"
    yield b'{"name":null,"maxBatchSize":4.0,"input":[' + b"{}," * 2000 + b"{}]}"
