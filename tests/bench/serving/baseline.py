"""ONNX Runtime behind FastAPI and uvicorn, for binary tensors.

    baseline.py MODEL THREADS inline|pooled

It has what a careful user would give it: uvloop, httptools and orjson, no access log and no
pydantic model of the body. `pooled` runs the model in FastAPI's thread pool, as any handler written
with `def` does; `inline` saves that hop by blocking the event loop.
It prints its port once it listens.
"""

import socket
import sys

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from tests.serve.client import DATATYPES, LENGTH_HEADER

DATATYPE_NAMES = {dtype: name for name, dtype in DATATYPES.items()}


def application(model: str, threads: int, pooled: bool) -> FastAPI:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    async def infer(model_name: str, request: Request) -> Response:
        body, offset = await request.body(), int(request.headers[LENGTH_HEADER])
        inputs = {}
        for given in orjson.loads(body[:offset])["inputs"]:
            end = offset + given["parameters"]["binary_data_size"]
            flat = np.frombuffer(body[offset:end], DATATYPES[given["datatype"]])
            inputs[given["name"]], offset = flat.reshape(given["shape"]), end
        if pooled:
            arrays = await run_in_threadpool(session.run, names, inputs)
        else:
            arrays = session.run(names, inputs)
        outputs = [
            {
                "name": name,
                "datatype": DATATYPE_NAMES[array.dtype],
                "shape": array.shape,
                "parameters": {"binary_data_size": array.nbytes},
            }
            for name, array in zip(names, arrays, strict=True)
        ]
        header = orjson.dumps({"model_name": model_name, "model_version": "1", "outputs": outputs})
        return Response(b"".join([header, *arrays]), headers={LENGTH_HEADER: str(len(header))})

    app = FastAPI()
    app.add_api_route("/v2/models/{model_name}/infer", infer, methods=["POST"])
    return app


if __name__ == "__main__":
    config = uvicorn.Config(
        application(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "pooled"),
        loop="uvloop",
        http="httptools",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
    )
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(config).run([listener])
