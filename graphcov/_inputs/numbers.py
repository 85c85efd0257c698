"""Single numbers that users pass as options."""

import math
from numbers import Real
from typing import Any


def read_positive(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def read_count(value: Any, name: str, least: int = 1) -> int:
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and float(value).is_integer() and value >= least):
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def read_probability(value: Any, name: str) -> float:
    if read_positive(value, name) >= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")
    return float(value)
