"""How much each run of consecutive rows moves an estimate, to first order.

A row x moves the free entries of K by −F⁻¹ ½ tr B_a (xxᴴ − Σ) / n, where F is the information. The
sandwich and the sign-flip test both rest on these terms, and assume no law for them. See the
chapter "Rows that are not Gaussian or not independent".
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from graphcov._core.arrays import Array, outer
from graphcov._core.basis import Basis
from graphcov._core.conditioning import Completion, MissingSets
from graphcov._core.constraints import Constraints
from graphcov._core.memory import require_memory
from graphcov._estimation.record import Record
from graphcov._inputs.incomplete import Incomplete
from graphcov._solvers.dense.newton import newton_bytes


def in_runs(rows: Array, length: int) -> Array:
    """The rows as a stack of runs of that length; zeros make up the last."""
    padded = np.pad(rows, [(0, -len(rows) % length), (0, 0)])
    return padded.reshape(-1, length, rows.shape[1])


def excesses(centred: Array, covariance: Array, length: int) -> Array:
    """Σ (xxᴴ − covariance) over each run."""
    runs, counts = in_runs(centred, length), in_runs(np.ones((len(centred), 1)), length).sum(axis=1)
    require_memory(
        5 * covariance.nbytes * len(runs),
        f"Allowing for heavy tails or dependence among {len(covariance):,} variables",
        "Use fewer variables.",
    )
    return runs.swapaxes(1, 2) @ runs.conj() - counts[:, None] * covariance


def influences(fit: Record, model: Constraints, length: int) -> Array:
    """What each run adds to the K of `model`, linearised at `fit` and on its balanced scale."""
    scale, is_complex = fit.balanced()[1], fit.sample.is_complex
    K, W, free = fit.precision / outer(scale), fit.covariance * outer(scale), model.free_mask()
    by_zeros = not fit.incomplete and model.prescribed_count() < model.free_count()
    basis = Basis.on(~free if by_zeros else free, is_complex)
    require_memory(
        newton_bytes(basis.dimension),
        f"The information about {basis.dimension:,} parameters",
        "Use a sparser model or fewer variables.",
    )
    if fit.incomplete:
        information, scores = _incomplete_scores(fit, fit.incomplete, basis, length)
        return -basis.combine(np.linalg.solve(information, scores.T).T) / fit.sample.n
    centred = (np.asarray(fit.sample.rows()) - fit.sample.mean) * scale
    if not by_zeros:
        scores = basis.inner(excesses(centred, W, length))
        return -basis.combine(np.linalg.solve(basis.gram(W), scores.T).T) / fit.sample.n
    # The saturated model moves by −K (xxᴴ − Σ) K, and multipliers undo that at the known entries.
    moves = excesses(centred @ K.T, K, length)
    if basis.dimension:
        moves -= K @ basis.combine(np.linalg.solve(basis.gram(K), basis.inner(moves).T).T) @ K
    return -moves / fit.sample.n


def observed_information(fit: Record, rows: Incomplete, free: Basis) -> tuple[Array, Array]:
    """Minus the Hessian of the observed values' ℓ/(2cn), once the mean has been maximised out.

    This is the information of complete data less that of the gaps: see the chapter "A complete
    analysis". The second result takes a completed row to what the mean adds to its score.
    """
    W, n = fit.covariance * outer(fit.balanced()[1]), rows.n
    information, about_mean = n * free.gram(W), n * W
    cross = np.zeros((len(W), free.dimension), W.dtype)
    completed, patterns = complete(fit, rows)
    for members, C in patterns:
        near = _subtract_lost(information, free, completed[members], C)
        part, count, total = free.part(near), len(members), completed[members].sum(axis=0)
        cross[:, near] += C[:, part.rows] * (part.phases * total[part.cols])
        cross[:, near] += C[:, part.cols] * (part.phases.conj() * total[part.rows])
        about_mean -= count * C
    through_mean = np.linalg.solve(about_mean, cross).conj()
    return (information - (cross.T @ through_mean).real) / n, through_mean


def lost_information(free: Basis, K: Array, completed: Array, gaps: Array) -> Array:
    """What these gaps take from the information of one row, on average, if the mean is known."""
    change, missing = np.zeros((free.dimension,) * 2), MissingSets.of(gaps)
    for members, C in _padded(missing, missing.complete(completed, K)):
        _subtract_lost(change, free, completed[members], C)
    return -change / len(gaps)


def _subtract_lost(information: Array, free: Basis, completed: Array, C: Array) -> Array:
    """For rows that lack the same variables. Returns the coordinates that it touches."""
    near = np.flatnonzero(C.diagonal()[free.rows] + C.diagonal()[free.cols])
    scatter = completed.T @ completed.conj()
    pairs = [(C, len(completed) * C + scatter), (scatter, C)]
    information[np.ix_(near, near)] -= free.part(near).form(pairs)
    return near


def _incomplete_scores(
    fit: Record, rows: Incomplete, free: Basis, length: int
) -> tuple[Array, Array]:
    """A row's score is the expectation of its complete score, given what it observes."""
    information, through_mean = observed_information(fit, rows, free)
    completed, patterns = complete(fit, rows)
    scores = free.inner(excesses(completed, fit.covariance * outer(fit.balanced()[1]), length))
    for members, C in patterns:
        np.add.at(scores, members // length, free.inner(C))
    return information, scores + (in_runs(completed, length).sum(axis=1) @ through_mean).real


def complete(fit: Record, rows: Incomplete) -> tuple[Array, Iterator[tuple[Array, Array]]]:
    """The centred completed rows; and for each missing set, its rows and their covariance C."""
    scale, missing = fit.balanced()[1], rows.observed.missing
    centred = (rows.values * rows.scale - (fit.sample.mean - rows.centre)) * scale
    lacking = np.flatnonzero(np.isnan(centred).any(axis=1))
    completion = missing.complete(centred[lacking], fit.precision / outer(scale))
    centred[lacking] = completion.values
    return centred, ((lacking[members], C) for members, C in _padded(missing, completion))


def _padded(missing: MissingSets, completion: Completion) -> Iterator[tuple[Array, Array]]:
    blocks, size = chain(*completion.covariances), missing.mask.shape[1]
    for (variables, members), block in zip(missing.patterns(), blocks, strict=True):
        C = np.zeros((size, size), block.dtype)
        C[np.ix_(variables, variables)] = block
        yield members, C
