"""Puts the stages of shutdown in a wrong order."""

import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from tests.mutation.sites import Mutant

STAGES_PATH = Path("engine/shutdown.c")
ROW = re.compile(r'^    \{"[^"]+", (\w+)\},$', re.MULTILINE)

# Each needs all before it to have run. The trace and the object pools could come at other places.
CHAIN = (
    "refuse_new_work",
    "drain_tasks",
    "wait_for_frees",
    "destroy_plans",
    "destroy_communicators",
    "join_workers",
    "destroy_shared_handles",
    "destroy_pools",
    "destroy_devices",
)


def stage_mutants(root: Path) -> Iterator[Mutant]:
    text = (root / STAGES_PATH).read_text()
    rows = {row[1]: row for row in ROW.finditer(text)}

    def mutant(change: str, replacements: dict[str, str]) -> Mutant:
        line = text.count("\n", 0, rows[next(iter(replacements))].start()) + 1
        return Mutant(
            STAGES_PATH, line, change, ROW.sub(lambda r: replacements.get(r[1], r[0]), text)
        )

    yield mutant("without wait_for_frees", {"wait_for_frees": ""})
    for first, second in combinations(CHAIN, 2):
        swapped = {first: rows[second][0], second: rows[first][0]}
        yield mutant(f"{first} swapped with {second}", swapped)
