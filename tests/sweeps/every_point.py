"""Sweeps every point: each scenario in a process of its own, one for each core.

every_point.py PROGRAM    GTEST_FILTER chooses among its scenarios.
"""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial


def list_scenarios(program: str) -> list[str]:
    names, suite = [], ""
    for line in subprocess.check_output([program, "--gtest_list_tests"], text=True).splitlines():
        if line.startswith(" "):
            names.append(suite + line.strip())
        else:
            suite = line
    # Those on a GPU take longest, so they start first.
    return sorted(names, key=lambda name: "gpu" not in name)


def sweep(program: str, scenario: str) -> Counter[str] | None:
    """The scenario's points of each kind, or None if it failed."""
    start = time.monotonic()
    run = subprocess.run(
        [program, f"--gtest_filter={scenario}"],
        env=os.environ | {"WEIR_SWEEP": "all"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if run.returncode:
        print(f"{run.stdout}{scenario} FAILED with status {run.returncode}", flush=True)
        return None
    points: Counter[str] = Counter()
    for line in re.findall(r"^.*, \d+ points$", run.stdout, re.MULTILINE):
        points.update({kind: int(count) for kind, count in re.findall(r"(\S+) (\d+),", line)})
    print(f"{scenario}: {describe(points)} in {time.monotonic() - start:.0f} s", flush=True)
    return points


def describe(points: Counter[str]) -> str:
    return "".join(f"{kind} {n}, " for kind, n in points.items()) + f"{points.total()} points"


def main(program: str) -> None:
    scenarios = list_scenarios(program)
    if not scenarios:
        sys.exit("no scenario matches GTEST_FILTER")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(partial(sweep, program), scenarios))
    print("In all:", describe(sum(filter(None, results), Counter())))
    failed = [name for name, points in zip(scenarios, results, strict=True) if points is None]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1])
