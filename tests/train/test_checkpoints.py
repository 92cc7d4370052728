"""Checkpoints, with the safetensors package and zlib as the oracles of their format."""

import fcntl
import json
import os
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import weir
from tests.serve.models import from_text, noise
from tests.train.small import HIDDEN, batch, mlp

DEVICE = os.environ.get("WEIR_TEST_DEVICE", "cpu")
VERSION_1 = Path(__file__).parent / "checkpoint_v1.safetensors"
ADAMW = {"optimizer": "adamw", "schedule": "cosine", "total_steps": 9, "warmup_steps": 2}


def start(folder, **options):
    """With running statistics, dropout and a frozen weight."""
    ones, zeros = np.ones(HIDDEN, np.float32), np.zeros(HIDDEN, np.float32)
    middle = "b = BatchNormalization(h, scale, shift, mean, variance) m = Dropout(b)"
    model = mlp(folder, middle, scale=ones, shift=zeros, mean=zeros, variance=ones)
    return weir.Trainer(model, **{"device": DEVICE, "lr": 0.05, "frozen": ["b1"], **options})


def train(trainer, steps):
    for step in steps:
        trainer.accumulate(*batch(4, seed=100 + step))
        trainer.submit(*batch(6, seed=step))


def state_of(trainer):
    return trainer.steps, {
        each.name: trainer.weight(each.name).tobytes() for each in trainer.weights
    }


def metadata_of(path):
    with safe_open(path, "np") as file:
        return file.metadata()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "saved").mkdir()
    return tmp_path / "saved" / "checkpoint.safetensors"


@pytest.mark.parametrize(
    "options", [{}, {"momentum": 0.9}, ADAMW], ids=["sgd", "momentum", "adamw"]
)
def test_a_resumed_trainer_ends_as_an_unbroken_one(tmp_path, path, options):
    with (
        start(tmp_path, seed=2**64 - 1, **options) as unbroken,
        start(tmp_path, seed=1, **options) as resumed,
    ):
        train(unbroken, range(3))
        unbroken.save(path, "three", wait=False)
        train(unbroken, range(3, 6))
        expected = state_of(unbroken)
        resumed.accumulate(*batch(2))
        assert (resumed.restore(path), resumed.steps) == ("three", 3)
        train(resumed, range(3, 6))
        assert state_of(resumed) == expected


def test_the_file_does_not_depend_on_devices_or_buckets(tmp_path, path):
    with start(tmp_path, bucket_bytes=1, **ADAMW) as first:
        train(first, range(2))
        first.save(path)
    with start(tmp_path, device="cpu", **ADAMW) as second:
        second.restore(path)
        second.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_the_format_is_as_documented(tmp_path, path):
    note = 'a "note"\\\n\t\x01 é \U0001f600'
    with start(tmp_path, seed=7, momentum=0.9) as trainer:
        train(trainer, range(1))
        trainer.save(path, note)
        expected = {f"weight/{each.name}": trainer.weight(each.name) for each in trainer.weights}
        for name in ("w1", "w2", "b2", "scale", "shift"):
            expected[f"moment1/{name}"] = trainer.gradient(name)
    tensors, metadata = load_file(path), metadata_of(path)
    assert sorted(tensors) == sorted(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(
            tensors[name], array, rtol=1e-6 * ("moment" in name), strict=True
        )
    facts = {"weir_checkpoint": "1", "steps": "1", "batches": "2", "seed": "7", "optimizer": "sgd"}
    summed = b"".join(f"{text}\0".encode() for text in [*facts.values(), note])
    summed += b"".join(f"{name}\0".encode() + tensors[name].tobytes() for name in sorted(tensors))
    assert metadata == {**facts, "note": note, "crc32": str(zlib.crc32(summed))}

    save_file(tensors, tmp_path / "rewritten", metadata)
    with start(tmp_path, momentum=0.9) as trainer:
        assert trainer.restore(tmp_path / "rewritten") == note


def test_version_1_still_resumes(tmp_path):
    """The file is of two steps, and its note is the loss that the fourth one then had."""
    with start(tmp_path, device="cpu", **ADAMW) as trainer:
        loss = float(trainer.restore(VERSION_1))
        train(trainer, [2, 3])
        assert trainer.wait().loss == pytest.approx(loss, rel=1e-5)


def test_names_stay_text(tmp_path, path):
    names = ['a"b\\c\n', "__metadata__", "\U0001f600", "not-utf-8-?"]
    model = from_text("g (float[n, 2] x) => (float[n, 2] y) { y = Sum(x) }")
    model.graph.node[0].input.extend(names)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(noise(2), name) for name in names)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(b"8-?", b"8-\xff"))
    with weir.Trainer(tmp_path / "model.onnx") as trainer:
        trainer.save(path)
        trainer.restore(path)
    spelt = "weight#" + b"not-utf-8-\xff".hex()
    assert set(load_file(path)) == {spelt, *(f"weight/{name}" for name in names[:3])}


def with_header(good, change):
    (length,) = struct.unpack_from("<Q", good)
    header = json.loads(good[8 : 8 + length])
    change(header)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + good[8 + length :]


def test_a_damaged_file_changes_nothing(tmp_path, path):
    good = VERSION_1.read_bytes()

    def altered(entry, **fields):
        return with_header(good, lambda header: header[entry].update(fields))

    damaged = [
        (b"", "truncated"),
        (good[:100], "truncated"),
        (good[:-1], "truncated: it lacks its last 1 bytes"),
        (good + b"\0", "1 bytes follow"),
        (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
        (mlp(tmp_path).read_bytes(), "not a safetensors file"),
        (with_header(good, lambda header: header.pop("__metadata__")), "not one of Weir's"),
        (altered("__metadata__", weir_checkpoint="2"), "format version 2"),
        (altered("__metadata__", steps="3"), "checksum"),
        (altered("__metadata__", steps="-1"), '"steps" cannot be "-1"'),
        (altered("weight/b2", shape=[4]), "has 12 bytes, but its shape needs 16"),
        (altered("weight/b2", shape=[1, 3]), r'"b2" is float32\[1, ?3\] in it'),
        (altered("weight/b2", dtype="I32"), '"b2" is int32'),
        (altered("weight/b2", data_offsets=[0, 12]), "does not begin where another ends"),
    ]
    with start(tmp_path, **ADAMW) as trainer:
        train(trainer, range(1))
        before = state_of(trainer)
        for contents, cause in damaged:
            path.write_bytes(contents)
            with pytest.raises(weir.Error, match=f"{path.name}: .*{cause}"):
                trainer.restore(path)
        with pytest.raises(weir.FileError, match="no such file"):
            trainer.restore(tmp_path / "absent")
        assert state_of(trainer) == before


def test_another_trainers_file_changes_nothing(tmp_path):
    for trainer, cause in (
        (start(tmp_path, momentum=0.9), "the optimiser adamw, but this is sgd"),
        (start(tmp_path, frozen=[], **ADAMW), 'no moments of "b1".*frozen weights'),
        (start(tmp_path, frozen=["b?"], **ADAMW), '"moment2/b2" has no place.*frozen weights'),
        (weir.Trainer(mlp(tmp_path), frozen=["b1"], **ADAMW), '"weight/variance" has no place'),
    ):
        with trainer:
            before = state_of(trainer)
            with pytest.raises(weir.InvalidArgumentError, match=cause):
                trainer.restore(VERSION_1)
            assert state_of(trainer) == before


def test_the_last_good_checkpoint_is_kept(tmp_path, path):
    with start(tmp_path) as trainer:
        trainer.save(path)
        good = path.read_bytes()

        trainer.submit(batch(2)[0], np.array([0, 99]))
        trainer.save(path, "after a failure", wait=False)
        with pytest.raises(weir.InvalidArgumentError, match="out of range"):
            trainer.wait()
        trainer.wait()

        trainer.accumulate(*batch(2))
        with pytest.raises(weir.InvalidArgumentError, match="accumulated gradient"):
            trainer.save(path)
        trainer.step(*batch(2))
        with pytest.raises(weir.InvalidArgumentError, match="note"):
            trainer.save(path, "x" * 65537)

        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2, limits[1]))
        try:
            with pytest.raises(weir.FileError, match=f"step 1: .*cannot write {path}"):
                trainer.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

        trainer.set_weight("b2", [0, np.nan, 0])
        for write in (trainer.save, trainer.export):
            with pytest.raises(weir.FailedError, match=f'{path}: the weight "b2" is not finite'):
                write(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [good]


def test_a_failed_save_stops_neither_steps_nor_saves(tmp_path, path):
    with start(tmp_path) as trainer:
        trainer.save(tmp_path / "absent" / "file", wait=False)
        for step in range(5):
            train(trainer, [step])
            trainer.save(path, wait=False)
        with pytest.raises(weir.FileError, match=r"step 0.*create its folder"):
            trainer.wait()
        assert trainer.wait().step == 5
    assert metadata_of(path)["steps"] == "5"


def test_what_a_killed_save_left_is_removed(tmp_path, path):
    name_hash = 0xCBF29CE484222325
    for byte in path.name.encode():
        name_hash = (name_hash ^ byte) * 0x100000001B3 % 2**64
    prefix = f".weir-{name_hash % 2**32:08x}"
    abandoned, in_use, anothers = f"{prefix}-1", f"{prefix}-2", ".weir-00000000-1"
    for name in (abandoned, in_use, anothers):
        (path.parent / name).touch()
    with (path.parent / in_use).open("w") as held, start(tmp_path) as trainer:
        fcntl.flock(held, fcntl.LOCK_EX)
        trainer.save(path)
    assert {file.name for file in path.parent.iterdir()} == {path.name, in_use, anothers}
