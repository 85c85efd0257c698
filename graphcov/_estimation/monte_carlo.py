"""Wishart draws, and statistics of them over many replications.

An *experiment* maps a count and a generator to that many values, along its last axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphcov._core.arrays import Array, adjoint, hermitian_part, standardise
from graphcov._core.constraints import Constraints
from graphcov._core.gaussian import half_dimension, standard_gaussian
from graphcov._core.memory import require_memory
from graphcov._core.progress import progress
from graphcov._solvers.batch import fit_many

Experiment = Callable[[int, np.random.Generator], Array]

NUMBERS_PER_CHUNK = 2**16
# The likelihood is flat at its maximum, so the error in a statistic is far smaller than this.
TOL = 1e-6


def draw_wishart(factor: Array, m: int, count: int, rng: np.random.Generator) -> Array:
    """Draws of W(m, LLᴴ) by Bartlett's decomposition, whose cost does not grow with m."""
    is_complex, rank = np.iscomplexobj(factor), min(m, len(factor))
    c, pivots = half_dimension(is_complex), np.arange(rank)
    rows, cols = np.tril_indices(len(factor), -1, rank)
    triangle = np.zeros((count, len(factor), rank), factor.dtype)
    triangle[:, rows, cols] = standard_gaussian((count, len(rows)), is_complex, rng)
    triangle[:, pivots, pivots] = np.sqrt(rng.gamma(c * (m - pivots), 1 / c, (count, rank)))
    root = factor @ triangle
    return hermitian_part(root @ adjoint(root))


def discrepancies(K: Array, S: Array) -> Array:
    """The rows tr KS − log det KS − p, which is the deviance over 2cn, and −log γ(KS)."""
    log_det = np.linalg.slogdet(K)[1] + np.linalg.slogdet(S)[1]
    return from_invariants(_trace(K, S), log_det, S.shape[-1])


def from_invariants(trace: Array, log_det: Array, p: int) -> Array:
    """The `discrepancies`, from the trace and log det of KS."""
    return np.maximum([trace - p - log_det, p * np.log(trace / p) - log_det], 0)


def two_samples(
    p: int, m: int, model_m: int, c: float, ratio: float, count: int, rng: np.random.Generator
) -> Array:
    """The `discrepancies` of ratio × S′⁻¹S for independent Wishart matrices, from 4p numbers each.

    The eigenvalues of S′(S + S′)⁻¹ are those of BᵀB, for a bidiagonal B made of independent Beta
    variables (Edelman and Sutton, 2008). Here `odds` and `link` are those variables' odds. The
    trace of S′⁻¹S is ‖B⁻¹‖² − p, which the loop adds up a column at a time.
    """
    trace, log_det, carried = np.zeros((3, count))
    for k in range(p, 0, -1):
        odds = rng.gamma(c * (m - p + k), size=count) / rng.gamma(c * (model_m - p + k), size=count)
        own = odds * (1 + carried)
        trace += own + carried
        log_det += np.log(odds)
        link = rng.gamma(c * (k - 1), size=count) / rng.gamma(
            c * (m + model_m - 2 * p + k), size=count
        )
        carried = link * (1 + own)
    return from_invariants(ratio * trace, log_det + p * np.log(ratio), p)


def _trace(K: Array, S: Array) -> Array:
    return np.einsum("...ij,...ji->...", K, S).real


class Sampler(ABC):
    """The experiments of a bootstrap, in whatever form the samples are drawn."""

    @abstractmethod
    def sample(self, m: int, n: int, count: int, rng: np.random.Generator) -> Any:
        """Draws of S, where nS is Wishart on m degrees of freedom."""

    @abstractmethod
    def misfit(self, model: Constraints, fitted: Any, judged: Any) -> Array:
        """The `discrepancies` of the fit to each of some samples from each of some others."""

    def own_data(
        self, model: Constraints, m: int, n: int, count: int, rng: np.random.Generator
    ) -> Array:
        """The `discrepancies` of a fit from the sample that made it."""
        S = self.sample(m, n, count, rng)
        return self.misfit(model, S, S)

    def fresh_data(
        self,
        model: Constraints,
        training: tuple[int, int],
        fresh: tuple[int, int],
        count: int,
        rng: np.random.Generator,
    ) -> Array:
        """The `discrepancies` of a fit from a second sample. Each sample has its own (m, n)."""
        fitted = self.sample(*training, count, rng)
        return self.misfit(model, fitted, self.sample(*fresh, count, rng))


@dataclass(frozen=True, eq=False)
class Population(Sampler):
    """A Gaussian population, simulated on the correlation scale so that units play no part."""

    scale: Array
    factor: Array
    step = 0  # `replicate` chooses how many draws to make at once.

    @classmethod
    def of(cls, covariance: Array, is_complex: bool = False) -> Self:
        size = len(covariance)
        require_memory(200 * size**2, f"Simulating {size:,} variables", "Use fewer variables.")
        correlations, scale = standardise(covariance)
        factor = np.linalg.cholesky(correlations)
        return cls(scale, factor.astype(complex) if is_complex else factor)

    def sample(self, m: int, n: int, count: int, rng: np.random.Generator) -> Array:
        return draw_wishart(self.factor, m, count, rng) / n

    def fit(self, S: Array, model: Constraints) -> Array:
        return fit_many(S, model.scaled(self.scale), TOL)

    def misfit(self, model: Constraints, fitted: Array, judged: Array) -> Array:
        return discrepancies(self.fit(fitted, model), judged)

    def nested(
        self,
        small: Constraints,
        large: Constraints,
        m: int,
        n: int,
        count: int,
        rng: np.random.Generator,
    ) -> Array:
        """The drop in deviance from one model to the other, over 2cn. S may be singular."""
        S = self.sample(m, n, count, rng)
        fits = self.fit(S, small), self.fit(S, large)
        losses = [_trace(K, S) - np.linalg.slogdet(K)[1] for K in fits]
        return losses[0] - losses[1]


def replicate(
    experiment: Experiment, count: int, p: int, seed: Any, n_jobs: int | None, step: int = 0
) -> Array:
    """Run an experiment on p variables in chunks, so that only its values fill the memory.

    The chunks and their seeds do not depend on `n_jobs`, and so neither do the draws. An
    experiment whose cost p does not tell gives its own `step`, the size of a chunk.
    """
    require_memory(64 * count, f"A run of {count:,} replications", "Ask for fewer.")
    step = step or 1 + NUMBERS_PER_CHUNK // p**2
    entropy = np.random.default_rng(seed).integers(2**63, size=2).tolist()
    jobs = (
        (experiment, min(step, count - start), [*entropy, start]) for start in range(0, count, step)
    )
    if count <= step:
        return _run(*next(jobs))

    from joblib import Parallel, delayed

    chunks = []
    with progress("Replications", total=count) as bar:
        for chunk in Parallel(n_jobs, return_as="generator")(delayed(_run)(*job) for job in jobs):
            chunks.append(chunk)
            bar.update(chunk.shape[-1])
    return np.concatenate(chunks, axis=-1)


def _run(experiment: Experiment, count: int, seed: list[int]) -> Array:
    return experiment(count, np.random.default_rng(seed))
