"""graphcov against its peers, each driven to the same optimality error."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cases import Case, Problem, optimality_error

ERROR = 1e-6
CAP = 40
QUICK_SECONDS, FURTHER_TURNS = 2, 3
ABSENT = 1e6  # the penalty that keeps a pair out of the graph
R_ENVIRONMENTS = {"glassoFast": "glassofast", "glasso": "ggm", "ggm": "ggm"}


def rscript(peer: str) -> str:
    return f".peers/{R_ENVIRONMENTS[peer]}/bin/Rscript"


def _write(problem: Problem, folder: Path) -> None:
    np.savez(folder / "problem.npz", **problem)
    problem["S"].tofile(folder / "S.bin")
    penalty = np.full(problem["S"].shape, problem.get("penalty", ABSENT))
    if "edges" in problem:
        penalty[tuple(problem["edges"].T)] = penalty[tuple(problem["edges"].T[::-1])] = 0
    np.fill_diagonal(penalty, 0)
    penalty.tofile(folder / "penalty.bin")


def _run_once(name: str, folder: Path, tol: float, cap: float, threads: int) -> str:
    """One of "finished", "capped" and "failed"."""
    command = [sys.executable, "-m", "benchmarks.contestants"]
    if name in R_ENVIRONMENTS:
        command = [rscript(name), "benchmarks/contestants.R"]
    environment = os.environ | dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)
    )
    with subprocess.Popen(
        [*command, name, str(folder), repr(tol)], stdout=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout is not None
        process.stdout.readline()
        try:
            # The extra seconds are for repeats and for writing K.
            process.communicate(timeout=cap + 3)
        except subprocess.TimeoutExpired:
            process.kill()
            return "capped"
    return "failed" if process.returncode else "finished"


def _drive(name: str, problem: Problem, folder: Path, cap: float, threads: int = 1) -> dict:
    """Tighten the contestant's own tolerance, from a loose one, until its answer is good enough."""
    tol = ERROR if name.startswith("graphcov") else 1e-4
    while tol > 1e-15:
        outcome = _run_once(name, folder, tol, cap, threads)
        if outcome != "finished":
            return {"outcome": outcome, "seconds": cap if outcome == "capped" else None}
        error = optimality_error(problem, np.fromfile(folder / "K.bin").reshape(problem["S"].shape))
        seconds, megabytes = json.loads((folder / "time.json").read_text())
        if error <= ERROR:
            measured = {"seconds": seconds, "megabytes": megabytes, "error": error, "tol": tol}
            return {"outcome": outcome} | measured
        tol *= float(np.clip(0.8 * ERROR / error, 1e-3, 0.5))
    return {"outcome": "inaccurate", "seconds": None}


def _take_turns(runs: dict[str, dict], folder: Path) -> None:
    """A shared machine has slow spells of several seconds, which could fall on one side alone."""
    if not all("error" in run and run["seconds"] < QUICK_SECONDS for run in runs.values()):
        return
    for _ in range(FURTHER_TURNS):
        for name, run in runs.items():
            if _run_once(name, folder, run["tol"], CAP, threads=1) == "finished":
                seconds = json.loads((folder / "time.json").read_text())[0]
                run["seconds"] = min(run["seconds"], seconds)


def race(case: Case) -> dict:
    problem = case.build()
    row = {"job": case.job, "case": case.name, "target": case.target}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write(problem, folder)
        ours = _drive("graphcov", problem, folder, CAP)
        two_threads = _drive("graphcov", problem, folder, CAP, threads=2)
        runs = {"graphcov": ours}
        if "sparse" in problem:
            summarised = "graphcov from Moments"
            row["from_moments"] = runs[summarised] = _drive(summarised, problem, folder, CAP)
        peers, cap = {}, case.cap
        for peer in case.peers:
            peers[peer] = _drive(peer, problem, folder, cap)
            # A peer that is slower than the fastest so far cannot change the ratio.
            cap = min(cap, max(5, 1.5 * (peers[peer]["seconds"] or CAP)))
        fastest = min(peers, key=lambda peer: peers[peer]["seconds"] or np.inf)
        _take_turns(runs | {fastest: peers[fastest]}, folder)
    return row | {"graphcov": ours, "two_threads": two_threads, "peers": peers}
