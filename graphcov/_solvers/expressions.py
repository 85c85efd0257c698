"""Rewrite CVXPY constraints on K so that no step of them depends on the user's units.

CVXPY gives each nonlinear function a variable of its own, and constants such as the 1 in
x² ≤ t · 1. Both suit arguments near 1, so each function is handed its argument over that
argument's typical size, and its result is scaled back.
"""

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from graphcov._arrays import Array, diagonal, outer

# f(c a) = c f(a) for c > 0. The names are those of CVXPY's classes, without case or underscores.
_HOMOGENEOUS_BY_ENTRY = {"abs", "maximum", "minimum"}
_HOMOGENEOUS = {
    *("pnorm", "norm1", "norminf", "normnuc", "sigmamax", "geomean"),
    *("max", "min", "sumlargest", "lambdamax", "lambdasumlargest"),
}


class Rewriter:
    """Copies constraints with `replacement`, a function of `coordinates`, in place of K.

    Typical sizes are measured at `probes`, a few generic values of the coordinates.
    """

    def __init__(self, K: Any, replacement: Any, coordinates: Any, probes: Array) -> None:
        self.coordinates, self.probes = coordinates, probes
        self.copies = {id(K): replacement}

    def constraint(self, original: Any) -> list[Any]:
        copy = original.copy([self._expression(side) for side in original.args])
        is_equation = isinstance(copy, cp.constraints.Equality)
        if not (is_equation and copy.expr.is_complex() and len(copy.variables()) == 1):
            return [copy]
        # The imaginary part of aᴴKa == 1 is rounding error, which scaling would make a constraint.
        noise = 1e-12 * np.maximum(*(self.size(side) for side in copy.args))
        parts = cp.real(copy.expr), cp.imag(copy.expr)
        return [cp.multiply(1.0 * (self.size(part) > noise), part) == 0 for part in parts]

    def size(self, expression: Any) -> Array:
        """The largest modulus of each entry over the probes."""
        largest = np.zeros(expression.shape)
        for probe in self.probes:
            self.coordinates.value = probe
            with np.errstate(all="ignore"):
                value = _dense(expression.value)
            largest = np.maximum(largest, np.nan_to_num(np.abs(value), posinf=0))
        return largest

    def _expression(self, node: Any) -> Any:
        if id(node) not in self.copies:
            self.copies[id(node)] = self._copy(node)
        return self.copies[id(node)]

    def _copy(self, node: Any) -> Any:
        if isinstance(node, cp.Variable):
            # A new one, because the number of an unpickled variable may be in use here.
            attributes: dict[str, Any] = node.attributes
            variable = cp.Variable(node.shape, **attributes)
            variable.value = variable.project(np.zeros(node.shape))
            return variable
        if not node.args:
            value = node.value
            if np.iscomplexobj(value):
                # CVXPY takes a constant whose real part is below 1e-5 for purely imaginary.
                return cp.Constant(value.real) + 1j * cp.Constant(value.imag)
            return cp.Constant(value)
        args = [self._expression(arg) for arg in node.args]
        return node.copy(args) if node.is_affine() else self._nonlinear(node, args)

    def _nonlinear(self, atom: Any, args: Sequence[Any]) -> Any:
        names = {kind.__name__.lower().replace("_", "") for kind in type(atom).__mro__}
        sizes = [self.size(arg) for arg in args]
        if names & _HOMOGENEOUS_BY_ENTRY:
            unit = _positive(np.max(np.broadcast_arrays(*sizes), axis=0))
            return cp.multiply(unit, atom.copy([arg / unit for arg in args]))
        if "power" in names:
            unit = _positive(sizes[0])
            return cp.multiply(unit ** float(atom.p.value), atom.copy([args[0] / unit]))
        if type(atom) is cp.log:
            unit = _positive(sizes[0])
            return cp.log(args[0] / unit) + np.log(unit)
        if "entr" in names:
            unit = _positive(sizes[0])
            return cp.multiply(unit, cp.entr(args[0] / unit)) - cp.multiply(np.log(unit), args[0])
        if "matrixfrac" in names:
            roots = np.sqrt(_positive(np.diagonal(sizes[1])))
            unit = _positive((sizes[0].T / roots).max())
            vectors = np.diag(1 / (unit * roots)) @ args[0]
            return unit**2 * cp.matrix_frac(vectors, args[1] / outer(roots))
        if "logdet" in names:
            units = _positive(np.diagonal(sizes[0]))
            return cp.log_det(args[0] / outer(np.sqrt(units))) + np.log(units).sum()
        unit = _positive(sizes[0].max())
        if "quadoverlin" in names:
            divisor = _positive(sizes[1].max())
            return unit**2 / divisor * atom.copy([args[0] / unit, args[1] / divisor])
        if "quadform" in names:
            units = _positive(sizes[0].ravel())
            weights = _dense(args[1].value) * outer(units)
            unit = _positive(np.abs(weights).max())
            return unit * cp.quad_form(args[0] / units.reshape(args[0].shape), weights / unit)
        if names & {"huber", "huberatom"}:
            return unit**2 * cp.huber(args[0] / unit, atom.M.value / unit)
        if "trinv" in names:
            return atom.copy([args[0] / unit]) / unit
        if names & _HOMOGENEOUS:
            return unit * atom.copy([args[0] / unit])
        return atom.copy(list(args))


def relative_violation(variable: Any, constraints: Sequence[Any], K: Array) -> float:
    """How far K breaks the nonlinear inequalities as they were written, relative to their size.

    This guards against a function that `Rewriter` cannot rescale, and so a solver cannot resolve.
    """
    noise = np.random.default_rng(0).normal(size=K.shape)
    elsewhere = K + noise @ noise.T / len(K) * outer(np.sqrt(diagonal(K)))
    worst = 0.0
    for constraint in constraints:
        on_K_alone = [each.id for each in constraint.variables()] == [variable.id]
        is_inequality = isinstance(constraint, cp.constraints.Inequality)
        if not (on_K_alone and is_inequality) or constraint.expr.is_affine():
            continue
        with np.errstate(all="ignore"):
            variable.value = elsewhere
            typical = np.nan_to_num(np.abs(constraint.expr.value), posinf=0)
            variable.value = K
            size = np.maximum(typical, np.abs(constraint.args[0].value))
            worst = max(worst, np.max(np.nan_to_num(constraint.violation() / _positive(size))))
    return float(worst)


def _dense(value: Any) -> Array:
    return value.toarray() if hasattr(value, "toarray") else value


def _positive(size: Array) -> Array:
    return np.where(size > 0, size, 1.0)
