"""Inner loops that Python interprets when the job is small, and numba compiles when it is not."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

# A job this small is always interpreted, in under a millisecond.
SMALL_JOB = 1000
# Larger ones are interpreted until they add up to this, so that one modest fit compiles nothing.
INTERPRETER_ALLOWANCE = 100_000


class Kernel:
    """A loop written once: ``loop.for_steps(n)(...)`` runs it in the way that suits n steps.

    Kernels call each other directly. A caller and its callees must share a file, since numba
    renews its cache only when the caller's file changes.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.steps_asked = 0.0

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def for_steps(self, steps: float) -> Callable[..., Any]:
        if steps <= SMALL_JOB:
            return self.function
        self.steps_asked += steps
        return self.function if self.steps_asked <= INTERPRETER_ALLOWANCE else self.compiled

    @cached_property
    def compiled(self) -> Any:
        import numba

        # Reassociation lets sums use vector instructions; NaN and infinity keep their meaning.
        options: dict[str, Any] = {
            "fastmath": {"reassoc", "contract", "nsz"},
            "error_model": "numpy",
            "nogil": True,
        }
        try:
            return numba.njit(self.function, cache=True, **options)
        except RuntimeError:  # Neither the install nor the user's cache folder can be written.
            return numba.njit(self.function, **options)

    @property
    def _numba_type_(self) -> Any:
        """How numba sees this object when a compiled kernel calls it."""
        return self.compiled._numba_type_
