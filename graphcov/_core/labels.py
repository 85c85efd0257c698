"""The names of the variables, and the way between names and positions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from graphcov._core.arrays import Array
from graphcov.errors import InfeasibleError, NoEstimateError
from graphcov.storage import Stored

MOST_LISTED = 12


def listing(names: Sequence[Any]) -> str:
    """Names as they stand in a sentence: 'a', 'b' and 'c'."""
    words = [repr(_plain(name)) for name in names[:MOST_LISTED]]
    if len(names) > MOST_LISTED:
        words.append(f"{len(names) - MOST_LISTED:,} more")
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def _plain(name: Any) -> Any:
    return name.item() if isinstance(name, np.number | np.str_) else name


@dataclass(frozen=True)
class Labels(Stored):
    """A tuple of names or, for data that has none, the range of positions."""

    names: Sequence[Hashable]

    @classmethod
    def of(cls, names: Iterable[Hashable]) -> Self:
        """From names in order, or from the columns of a data frame."""
        if isinstance(names, set | frozenset) or not isinstance(names, Iterable):
            raise ValueError(f"Give the variables' labels in order, as a list, not {names!r}.")
        names = getattr(names, "columns", names)
        names = tuple(names.tolist() if hasattr(names, "tolist") else map(_plain, names))
        if len(set(names)) < len(names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise ValueError(f"Duplicate labels: {listing(repeated)}. Give each variable its own.")
        return cls(names)

    @classmethod
    def by_position(cls, size: int) -> Self:
        return cls(range(size))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def named(self) -> bool:
        return not isinstance(self.names, range)

    def index(self) -> pd.Index:
        return pd.Index(self.names, tupleize_cols=False)

    @cached_property
    def _lookup(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    def positions(self, names: Sequence[Any] | Array) -> Array:
        """The position of each name."""
        if isinstance(names, np.ndarray) and names.dtype.kind in "iu" and not self.named:
            numbers = np.asarray(names, dtype=np.int64)
            if numbers.view(np.uint64).max(initial=0) < len(self):  # Negative ones become huge.
                return numbers
        lookup = self._lookup
        try:
            return np.fromiter(map(lookup.__getitem__, names), np.int64, len(names))
        except (KeyError, TypeError):
            unknown = next(x for x in names if not isinstance(x, Hashable) or x not in lookup)
            raise ValueError(f"Unknown label {listing([unknown])}. {self._hint(unknown)}") from None

    def _hint(self, unknown: Any) -> str:
        if not self.named:
            return f"The data has no labels, so its variables are numbered 0 to {len(self) - 1}."
        spellings = {str(name).casefold(): name for name in self.names[:10_000]}
        nearest = get_close_matches(str(unknown).casefold(), spellings, n=1)
        if nearest:
            return f"Did you mean {spellings[nearest[0]]!r}?"
        return f"The variables are {listing(self.names)}."

    def at(self, positions: Iterable[Any]) -> tuple[Hashable, ...]:
        """The name at each position."""
        return tuple(self.names[position] for position in positions)

    def describe(self, positions: Iterable[Any]) -> str:
        return listing(self.at(positions))

    def order_in(self, other: "Labels", what: str) -> Array:
        """Where each of these variables stands in `other`, which must hold just the same ones.

        Variables are matched by label, or by position when one side has no labels.
        """
        if other.named and set(self.names) == set(other.names):
            return other.positions(self.names)
        if self.named and other.named:
            theirs = set(other.names)
            absent = [name for name in self.names if name not in theirs]
            extra = [name for name in other.names if name not in self._lookup]
            faults = [f"lacks {listing(absent)}"] if absent else []
            faults += [f"has the unknown {listing(extra)}"] if extra else []
            raise ValueError(f"{what} must have the same columns, but it {' and '.join(faults)}.")
        if len(other) != len(self):
            raise ValueError(f"{what} has {len(other)} variables, where {len(self)} are expected.")
        return np.arange(len(self))

    @contextmanager
    def naming_errors(self, advice: str = "") -> Iterator[None]:
        """Put labels in a solver's error, which has positions and ``{variables}`` in its text.

        The `advice` is added to the error, even if that has its labels already.
        """
        try:
            yield
        except (NoEstimateError, InfeasibleError) as error:
            text, names = str(error), error.variables
            if "{variables}" in text:
                names = self.at(names)
                text = text.replace("{variables}", listing(names))
            elif not advice:
                raise
            raise type(error)(f"{text} {advice}".rstrip(), names) from None
