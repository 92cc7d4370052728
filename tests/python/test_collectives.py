"""Collectives on tensors. test_elsewhere.py runs the tests that take `device` on two GPUs."""

import numpy as np
import pytest

import weir


@pytest.fixture
def ranks(engine, device):
    return weir.Communicator("cpu" if device == "cpu" else "cuda:1, cuda:0", engine=engine)


def test_each_collective_is_plain_arithmetic(ranks):
    count = ranks.rank_count
    parts = np.random.default_rng(0).integers(-9, 9, (count, 4, 3)).astype(np.float32)

    def fresh():
        pairs = zip(parts, ranks.devices, strict=True)
        return [weir.tensor(part, device=at, engine=ranks.engine) for part, at in pairs]

    def values(tensors):
        return [tensor.to("cpu").numpy().tolist() for tensor in tensors]

    ranks.all_reduce(greatest := fresh(), "max")
    assert values(greatest) == [parts.max(axis=0).tolist()] * count
    ranks.broadcast(copied := fresh(), root=count - 1)
    assert values(copied) == [parts[-1].tolist()] * count
    assert values(ranks.all_gather(fresh())) == [parts.tolist()] * count
    assert values(ranks.reduce_scatter(fresh())) == parts.sum(axis=0).reshape(count, -1, 3).tolist()


def test_wrong_operands_are_refused_and_an_abort_fails_what_follows(engine):
    ranks, tensor = weir.Communicator(engine=engine), weir.tensor([1.0], engine=engine)
    with pytest.raises(weir.InvalidArgumentError, match="one tensor for each"):
        ranks.all_reduce([tensor, tensor])
    with pytest.raises(TypeError, match="takes Tensors"):
        ranks.all_reduce([np.ones(1)])
    ranks.abort("enough")
    with pytest.raises(weir.Error, match="enough"):
        ranks.all_gather(tensor).numpy()


def test_the_job_is_the_launchers(monkeypatch):
    assert weir.job() == (None, 0, 1, 0)
    for name, value in {"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    assert weir.job() == ("torchrun", 3, 4, 1)
