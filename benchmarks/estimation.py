"""The optimal prior against SciPy's L-BFGS-B on Vichik and Oshman's (11) and (20).

Both start from Dempster's prior, and only ours is charged for finding it and for setting up the
problem. L-BFGS-B solves (11) as printed, so ours runs with ``proper=False``.
"""

import time
from collections.abc import Iterable

import networkx as nx
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from graphcov import topologies
from graphcov.mmse import Problem

PEER_SECONDS = 40
REPEATS = 3


def chain_example(size: int) -> tuple[np.ndarray, nx.Graph]:
    return 0.1 * np.eye(size) + 0.9, topologies.chain(size)


def grid_example(rows: int, columns: int) -> tuple[np.ndarray, nx.Graph]:
    graph = topologies.grid(rows, columns)
    points = [point for _, point in graph.nodes(data="position")]
    distance = cdist(points, points)
    return (1 + distance / 2) * np.exp(-distance / 2), graph


def lbfgsb(Sigma: np.ndarray, graph: nx.Graph) -> tuple[float, float, bool]:
    """Its seconds, its final cost, and whether it ran out of time, for H = R = I."""
    identity = np.eye(len(Sigma))
    rows, cols = np.nonzero(np.triu(nx.to_numpy_array(graph) + identity))
    multiplicity = np.where(rows == cols, 0.5, 1.0)
    start = Problem(Sigma, noise=1).dempster(graph).precision[rows, cols]
    B, D = Sigma + identity, Sigma

    def cost_and_gradient(entries: np.ndarray) -> tuple[float, np.ndarray]:
        K = np.zeros_like(Sigma)
        K[rows, cols] = K[cols, rows] = entries
        W = np.linalg.inv(K + identity)
        WB = W @ B
        G = 2 * W @ (D - WB) @ W
        cost = np.vdot(WB - 2 * D, W) + np.trace(Sigma)
        return cost, multiplicity * (G[rows, cols] + G[cols, rows])

    def stop_when_late(_: np.ndarray) -> None:
        if time.perf_counter() - began > PEER_SECONDS:
            raise StopIteration

    began = time.perf_counter()
    result = minimize(
        cost_and_gradient, start, jac=True, method="L-BFGS-B", callback=stop_when_late
    )
    seconds = time.perf_counter() - began
    return seconds, float(result.fun), seconds > PEER_SECONDS


def race(case: str, Sigma: np.ndarray, graph: nx.Graph) -> dict:
    peer_seconds, peer_cost, capped = lbfgsb(Sigma, graph)
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        prior = Problem(Sigma, noise=1).optimal(graph, proper=False, target_mse=peer_cost)
        times.append(time.perf_counter() - began)
    seconds = float(np.median(times))
    reached = prior.mse <= peer_cost * (1 + 1e-12)
    return {
        "case": case,
        "peer": "SciPy L-BFGS-B",
        "peer_seconds": peer_seconds,
        "peer_cost": peer_cost,
        "peer_capped": capped,
        "seconds": seconds,
        "cost": prior.mse,
        "steps": prior.steps,
        "reached": reached,
        "speedup": peer_seconds / seconds if reached else None,
    }


def solve(case: str, Sigma: np.ndarray, graph: nx.Graph) -> dict:
    """The default call, run to its end."""
    began = time.perf_counter()
    prior = Problem(Sigma, noise=1).optimal(graph)
    seconds = time.perf_counter() - began
    return {"case": case, "seconds": seconds, "cost": prior.mse, "steps": prior.steps}


def run(
    chains: Iterable[int] = (100, 200),
    grids: Iterable[int] = (10, 12, 16),
    large: tuple[int, int] = (25, 40),
) -> list[dict]:
    return [
        *(race(f"chain of {size}", *chain_example(size)) for size in chains),
        *(race(f"{side} × {side} grid", *grid_example(side, side)) for side in grids),
        solve(f"{large[0]} × {large[1]} grid", *grid_example(*large)),
    ]


if __name__ == "__main__":
    for row in run():
        print(row)
