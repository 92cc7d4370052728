"""Weir with no server and no clients, in the case that suits it best."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import nan
from pathlib import Path

import numpy as np

from tests.bench.engines import PackageEngine
from tests.bench.race import Tensors
from tests.bench.serving.clients import Figures


class InProcess:
    """Knows every request beforehand, so it joins those of equal shape and pads nothing. It keeps
    one batch in flight for each thread."""

    def __init__(self, model: Path, requests: Sequence[Tensors], threads: int) -> None:
        engine = PackageEngine(model, threads)
        engine.prepare()
        self.run_batch, self.threads = engine.open(), threads
        alike = defaultdict(list)
        for inputs in requests:
            alike[tuple(array.shape for array in inputs.values())].append(inputs)
        self.batches = [
            (len(group), {name: np.concatenate([one[name] for one in group]) for name in group[0]})
            for group in alike.values()
        ]

    def run(self, seconds: float) -> Figures:
        """Makes whole passes, which keeps the mix of lengths. It has no latency to report."""
        start, passes = time.perf_counter(), 0
        with ThreadPoolExecutor(self.threads) as pool:
            while time.perf_counter() - start < seconds:
                list(pool.map(self.run_batch, (inputs for _, inputs in self.batches)))
                passes += 1
        answered = passes * sum(rows for rows, _ in self.batches)
        return Figures(answered / (time.perf_counter() - start), nan, nan)
