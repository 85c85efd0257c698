"""The optimality conditions of tr RK − log det K + Σ penalty_ij |K_ij|, as a certificate.

See the chapter "The graphical lasso".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from graphcov._core.arrays import STRIP, Array
from graphcov._core.pattern import Pattern
from graphcov._solvers.lasso.penalty import Penalty
from graphcov._solvers.whole_inverse import whole_inverse


@dataclass(frozen=True, eq=False)
class Estimate:
    """A positive definite K by its `entries` on its `support`, and its `inverse` if known.

    One that serves only as a start needs no optimality error or log det K.
    """

    support: Pattern
    entries: Array
    inverse: Array | None = None
    error: float = np.inf
    log_det: float = np.nan

    @classmethod
    def of(cls, K: Array, covariance: Array, *measures: float) -> Self:
        return cls(*nonzero_part(K), covariance, *measures)

    @cached_property
    def precision(self) -> Array:
        return self.support.dense(self.entries)

    @cached_property
    def covariance(self) -> Array:
        if self.inverse is not None:
            return self.inverse
        return whole_inverse(self.support, self.entries)[0]


def nonzero_part(K: Array) -> tuple[Pattern, Array]:
    support = Pattern.from_mask(K != 0)
    return support, K[support.positions]


def assess(support: Pattern, entries: Array, R: Array, penalty: Penalty) -> Estimate | None:
    """K with its largest violation of the optimality conditions; None unless it is definite.

    The gap K⁻¹ − R must equal penalty · sign K where K is not zero, and be at most the penalty
    in size elsewhere.
    """
    try:
        W, log_det = whole_inverse(support, entries)
    except np.linalg.LinAlgError:
        return None
    places = support.positions[0] * len(W) + support.positions[1]
    gaps = W.take(places) - R.take(places)
    gaps[len(W) :] -= penalty.on_edges(support) * np.sign(entries[len(W) :])
    error = abs(gaps).max()
    for start in range(0, len(W), STRIP):
        part = np.s_[start : start + STRIP, start:]
        error = max(error, (abs(W[part] - R[part]) - penalty.block(*part)).max())
    return Estimate(support, entries, W, float(error), log_det)
