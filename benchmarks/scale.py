"""Very large and very small jobs, from rows of data. Each runs in a new process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import splu

import graphcov
from benchmarks.estimation import matern_rows
from benchmarks.measure import best_time, timed_with_memory

ROWS = 100
CASES = [
    *(("chain", size) for size in (10_000, 100_000, 1_000_000)),
    *(("tree", size) for size in (10_000, 100_000, 1_000_000)),
    *(("grid", side**2) for side in (30, 95, 300)),
    ("smooth grid", 300**2),
]
FIRST_CELL = """
import graphcov, pandas
marks = pandas.read_csv("book/data/marks.csv")
graphcov.fit(marks, [marks.columns[:3], marks.columns[2:]])
"""


def problem(kind: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows in which neighbours are correlated, and the edges."""
    rng = np.random.default_rng(0)
    later = np.arange(1, size)
    if kind.endswith("grid"):
        side = round(size**0.5)
        across, down = later[later % side > 0], later[later >= side]
        edges = np.column_stack([np.r_[across - 1, down - side], np.r_[across, down]])
    else:
        edges = np.column_stack([later - 1 if kind == "chain" else rng.integers(later), later])
    if kind == "smooth grid":
        return matern_rows((side, side), ROWS, rng), edges
    X = np.empty((ROWS, size))
    for row in X:
        noise = rng.normal(size=size)
        row[:] = noise + 0.7 * np.bincount(edges[:, 1], noise[edges[:, 0]], size)
    return X, edges


def measure(kind: str, size: int) -> dict:
    graphcov.fit(*problem(kind, 250**2))
    X, edges = problem(kind, size)
    fit, seconds, megabytes = timed_with_memory(lambda: graphcov.fit(X, edges))
    row = {"graph": kind, "variables": size, "seconds": seconds, "megabytes": megabytes}
    K, options = fit.sparse_precision.tocsc(), {"SymmetricMode": True}
    factorise = partial(splu, K, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    return row | {"error": fit.optimality_error, "superlu_seconds": best_time(factorise)}


def noise(rows: int, size: int) -> np.ndarray:
    return np.random.default_rng(105).normal(size=(rows, size))


def errors(side: int) -> Callable:
    return graphcov.fit(*problem("smooth grid", side**2)).edges


def held_out_check(size: int) -> Callable:
    X, edges = noise(4 * size, size).cumsum(axis=1), problem("chain", size)[1]
    return partial(graphcov.check, graphcov.fit(X[::2], edges), X[1::2])


def on_factors(size: int) -> Callable:
    rng = np.random.default_rng(106)
    common = rng.normal(size=(800, 4)) @ rng.normal(size=(4, size))
    return partial(graphcov.select, common + noise(800, size))


def wide_lasso(rows: int, penalty: float, size: int) -> Callable:
    return partial(graphcov.graphical_lasso, noise(rows, size), penalty)


# Each job is warmed at the first size, and timed at the second.
JOBS = {
    "edges, smooth 50 × 50 grid": (errors, 40, 50),
    "edges, smooth 300 × 300 grid": (errors, 80, 300),
    "check, held out, chain of 1,000": (held_out_check, 200, 1000),
    "select, 800 × 300, four factors": (on_factors, 310, 300),
    "select, 10 × 2,000": (lambda size: partial(graphcov.select, noise(10, size)), 500, 2000),
    "select, 64 × 1,000": (lambda size: partial(graphcov.select, noise(64, size)), 500, 1000),
    "graphical_lasso, 100 × 500, penalty 0.01": (partial(wide_lasso, 100, 0.01), 310, 500),
    "graphical_lasso, 500 × 5,000, penalty 0.15": (partial(wide_lasso, 500, 0.15), 2500, 5000),
}


def measure_job(name: str) -> dict:
    prepare, warm_size, size = JOBS[name]
    prepare(warm_size)()
    _, seconds, megabytes = timed_with_memory(prepare(size))
    return {"job": name, "seconds": seconds, "megabytes": megabytes}


def first_cell_seconds() -> float:
    """A new interpreter, the import and one fit, with no compiled kernels to hand."""
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        environment = os.environ | {"NUMBA_CACHE_DIR": empty}
        subprocess.run([sys.executable, "-c", FIRST_CELL], check=True, env=environment)
        return time.perf_counter() - began


def in_new_process(*arguments: object) -> dict:
    command = [sys.executable, "-m", "benchmarks.scale", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def run() -> dict:
    return {
        "fits": [in_new_process(*case) for case in CASES],
        "jobs": list(map(in_new_process, JOBS)),
        "first_cell_seconds": first_cell_seconds(),
    }


if __name__ == "__main__":
    name = sys.argv[1]
    print(json.dumps(measure_job(name) if name in JOBS else measure(name, int(sys.argv[2]))))
