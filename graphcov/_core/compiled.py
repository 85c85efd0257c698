"""Inner loops that Python interprets when the job is small, and numba compiles when it is not.

Compiling takes seconds, which one modest fit never repays and a thousand of them do. No single
call can tell which it is part of, so the choice rests on the work asked for so far. Compiled sums
are reordered to use vector instructions, and a few jobs change their method, so the last digits
of a fit can depend on earlier calls. Every fit is certified to its tolerance either way.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

# Jobs this small, of under a millisecond, never set the compiler off.
SMALL_JOB = 1000
# Larger ones are interpreted until they add up to this, a fraction of the time that numba loads in.
INTERPRETER_ALLOWANCE = 100_000

# An unsigned index spares the test for a negative one, which would stop loops being vectorised.
unsigned = np.uint64


class Kernel:
    """A loop written once: ``loop.for_steps(n)(...)`` runs it in the way that suits n steps.

    Kernels call each other directly. numba renews its cache only when the caller's file changes,
    so after changing anything that a kernel takes from another file, delete `__pycache__`.
    """

    steps_asked = 0.0  # of all kernels together
    is_step = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def for_steps(self, steps: float) -> Callable[..., Any]:
        is_earned = Kernel.is_earned(steps if steps > SMALL_JOB else 0)
        return self.compiled if is_earned else self.function

    @classmethod
    def is_earned(cls, steps: float) -> bool:
        """Count this work, and say whether there has now been enough to compile for."""
        cls.steps_asked += steps
        return cls.steps_asked > INTERPRETER_ALLOWANCE

    @classmethod
    def always_compile(cls) -> None:
        """For work that must repeat exactly, whichever process does it."""
        cls.steps_asked = float("inf")

    @cached_property
    def compiled(self) -> Any:
        import numba

        Kernel.always_compile()  # Most of the wait is for numba, and it is over.
        reordering = {"reassoc", "contract", "nsz"}  # NaN and infinity keep their meaning.
        options: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
        options |= dict.fromkeys(["forceinline", "no_cpython_wrapper"], self.is_step)
        options["_nrt"] = not self.is_step
        compiled: Any = numba.njit(self.function, fastmath=reordering, **options)
        with suppress(RuntimeError):  # No folder can be written.
            compiled._cache = _optional_cache(self.function)
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """How numba sees this object when a compiled kernel calls it."""
        return self.compiled._numba_type_


class Step(Kernel):
    """A part of a kernel that makes no array. It is inlined, and counts no references.

    In a short step that is taken often, the counting can cost as much as the arithmetic.
    """

    is_step = True


def _optional_cache(function: Callable[..., Any]) -> Any:
    """The cache that `cache=True` installs, except that its failures cost only a compilation."""
    from numba.core.caching import FunctionCache

    class OptionalCache(FunctionCache):
        def load_overload(self, *key: Any) -> Any:
            with suppress(Exception):  # Unpickling a damaged file can raise anything.
                return super().load_overload(*key)
            with suppress(OSError):
                self.flush()

        def save_overload(self, *entry: Any) -> None:
            with suppress(Exception):
                super().save_overload(*entry)

    return OptionalCache(function)
