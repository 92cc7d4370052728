"""MXNet 1.9.1 as the oracle. It needs an older NumPy, and so an environment of its own:

build/venv-mxnet/bin/python -m tests.mxnet.oracle answers [GROUP...]
"""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tests.mxnet import array_files, models
from tests.mxnet.case import GROUPS, HERE, answers_path, assemble, cases_of
from tests.mxnet.files import seeded
from tests.support import Array


def bind(symbol: Any, values: Mapping[str, Array], gradients: str = "null") -> Any:
    """An executor. Variables that have no value, which are labels, get zeros."""
    import mxnet as mx

    arguments = {name: values[name] for name in symbol.list_arguments() if name in values}
    executor = symbol.simple_bind(
        mx.cpu(),
        grad_req=gradients,
        type_dict={name: array.dtype for name, array in arguments.items()},
        **{name: array.shape for name, array in arguments.items()},
    )
    for name, array in {**executor.arg_dict, **executor.aux_dict}.items():
        array[:] = values.get(name, 0)
    return executor


def evaluate(symbol: Any, values: Mapping[str, Array]) -> dict[str, Array]:
    outputs = bind(symbol, values).forward(is_train=False)
    return {name: y.asnumpy() for name, y in zip(symbol.list_outputs(), outputs, strict=True)}


def case_answers(group: str) -> dict[str, Array]:
    import mxnet as mx

    answers = {}
    for name, each in cases_of(group).items():
        symbol, by_role = assemble({name: each})
        values = {key: array for role in by_role.values() for key, array in role.items()}
        # With oneDNN switched off, MXNet's own RNN kernel is reached only in double precision.
        widens = each.op == "RNN"
        if widens:
            values = {key: array.astype(np.float64) for key, array in values.items()}
        try:
            outputs = evaluate(mx.sym.load_json(symbol.text()), values)
        except mx.MXNetError as error:
            raise SystemExit(f"MXNet refuses {name}, {each}:\n{error}") from error
        answers.update({key: y.astype(np.float32) if widens else y for key, y in outputs.items()})
    return answers


def stored_weights(path: Path) -> dict[str, Array]:
    import mxnet as mx

    return {name.split(":")[-1]: array.asnumpy() for name, array in mx.nd.load(str(path)).items()}


def seeded_weight(name: str, shape: tuple[int, ...]) -> Array:
    """Scaled so that activations neither die nor overflow in a deep network."""
    random = seeded(name)
    if name.endswith("_var"):
        values = random.uniform(1, 2, shape)
    elif name.endswith("gamma"):
        values = random.uniform(0.4, 0.9, shape)
    elif "_anchor_" in name:  # Boxes, whether read as corners or as a centre and a size.
        values = random.uniform(0, 100, shape) + 100 * (np.arange(shape[-1]) % 4 >= 2)
    elif len(shape) == 1:
        values = random.uniform(-0.1, 0.1, shape)
    else:
        values = random.uniform(-1, 1, shape) * np.sqrt(4 / np.prod(shape[1:]))
    return np.asarray(values, np.float32)


def seed_weights(symbol: Any, inputs: Mapping[str, Array], path: Path) -> None:
    import mxnet as mx

    arguments, _, states = symbol.infer_shape(**{name: x.shape for name, x in inputs.items()})
    names = [f"arg:{name}" for name in symbol.list_arguments()]
    names += [f"aux:{name}" for name in symbol.list_auxiliary_states()]
    weights = {
        name: mx.nd.array(seeded_weight(name, shape))
        for name, shape in zip(names, arguments + states, strict=True)
        if name[4:] not in inputs and not name.endswith("label")
    }
    mx.nd.save(str(path), weights)


def prepare_model(name: str, folder: Path) -> tuple[Any, dict[str, Array]]:
    """Writes to `folder` whichever of the model's files do not exist; see Model.paths."""
    import mxnet as mx

    model = models.MODELS[name]
    inputs = model.inputs(with_labels=True)
    symbol_path, params_path = model.paths(folder)
    if model.from_zoo:
        network = mx.gluon.model_zoo.vision.get_model(name, prefix="net_")
        network(mx.sym.var("data")).save(str(symbol_path))
    symbol = mx.sym.load(str(symbol_path))
    if not model.has_weights:
        seed_weights(symbol, inputs, params_path)
    if model.select:
        symbol = mx.sym.Group([symbol.get_internals()[output] for output in model.select])
    return symbol, {**stored_weights(params_path), **inputs}


def prepare_symbol(folder: Path) -> tuple[Any, dict[str, Array]]:
    import mxnet as mx

    symbol = mx.sym.load(str(folder / "model-symbol.json"))
    inputs = dict(np.load(folder / "inputs.npz"))
    seed_weights(symbol, inputs, folder / "model-0000.params")
    return symbol, {**stored_weights(folder / "model-0000.params"), **inputs}


def train(folder: Path, rate: float) -> None:
    """Takes a step of SGD on each batch of inputs.npz, and evaluates Weir's model on the first."""
    import mxnet as mx

    inputs = np.load(folder / "inputs.npz")
    batches = [dict(zip(inputs, rows, strict=True)) for rows in zip(*inputs.values(), strict=True)]
    symbol = mx.sym.load(str(folder / "model-symbol.json"))
    values = {**stored_weights(folder / "model-0000.params"), **batches[0]}
    executor = bind(symbol, values, gradients="write")
    weights = {name: array for name, array in executor.arg_dict.items() if name not in inputs}
    for batch in batches:
        executor.forward(is_train=True, **batch)
        executor.backward()
        for name, weight in weights.items():
            weight[:] = weight - rate * executor.grad_dict[name]
    ended = {**weights, **executor.aux_dict}
    save(folder / "weights.npz", {name: array.asnumpy() for name, array in ended.items()})
    values = {**stored_weights(folder / "trained-0000.params"), **batches[0]}
    save(folder / "answers.npz", evaluate(mx.sym.load(str(folder / "trained-symbol.json")), values))


def trained_answers() -> dict[str, Array]:
    return {
        f"{name}/{output}": array
        for name in models.TRAINED
        for output, array in evaluate(*prepare_model(name, Path())).items()
    }


def save(path: Path, arrays: Mapping[str, Any]) -> None:
    np.savez_compressed(path, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    answers = commands.add_parser("answers", help="rewrite the stored answers")
    answers.add_argument("groups", nargs="*", default=GROUPS, help="of cases, or 'trained'")
    answers.add_argument("--into", type=Path, help="another folder than answers/")
    lists = commands.add_parser("arrays", help="rewrite the stored array lists")
    lists.add_argument("--into", type=Path, default=HERE / "arrays")
    model = commands.add_parser("model", help="write a model's missing files and answers.npz")
    model.add_argument("name", choices=models.MODELS)
    model.add_argument("folder", type=Path)
    symbol = commands.add_parser("symbol", help="the same for a folder's symbol and inputs.npz")
    symbol.add_argument("folder", type=Path)
    training = commands.add_parser(
        "train", help="write weights.npz after steps on a folder's model"
    )
    training.add_argument("folder", type=Path)
    training.add_argument("rate", type=float)
    args = parser.parse_args()

    os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = "0"
    os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"  # Its fusion gets some models wrong.
    # MXNet's own kernels define its operators; its oneDNN ones differ at some edges.
    if args.command == "answers":
        os.environ["MXNET_MKLDNN_ENABLED"] = "0"
        for group in args.groups:
            path = answers_path(group)
            arrays = trained_answers() if group == "trained" else case_answers(group)
            save((args.into or path.parent) / path.name, arrays)
    elif args.command == "train":
        os.environ["MXNET_MKLDNN_ENABLED"] = "0"
        train(args.folder, args.rate)
    elif args.command == "arrays":
        array_files.write_with_mxnet(args.into)
    else:
        named = args.command == "model"
        prepared = prepare_model(args.name, args.folder) if named else prepare_symbol(args.folder)
        arrays = evaluate(*prepared)
        save(args.folder / "answers.npz", arrays)


if __name__ == "__main__":
    main()
