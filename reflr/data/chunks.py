"""Dask collections, cut into chunks of rows that line up. Dask does the scheduling."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reflr.data.frames import is_dask, take_rows
from reflr.display.progress import tick
from reflr.errors import InputError

FAN_IN = 8  # results that one task adds up: more would wait in memory, and fewer need more tasks

Inputs = dict[str, Any]  # X, y and the options that have a value for each row


@dataclass(frozen=True)
class Chunks:
    """For each chunk, a delayed value of each input. A number for all rows is itself."""

    parts: tuple[Inputs, ...]

    def total(
        self,
        function: Callable[[int, Inputs], Any],
        add: Callable[[Sequence[Any]], Any],
        finish: Callable[[Any], Any] = lambda total: total,
    ) -> Any:
        """One pass. The results are added on the workers, in an order that timing cannot change."""
        level = self.lazy(function)
        while len(level) > 1:
            groups = (level[k : k + FAN_IN] for k in range(0, len(level), FAN_IN))
            level = [*map(_delayed(add), groups)]
        tick()
        return _delayed(finish)(level[0]).compute()

    def lazy(self, function: Callable[[int, Inputs], Any]) -> list[Any]:
        """The function of each chunk's number and its inputs, not yet computed."""
        return [*map(_delayed(function), range(len(self.parts)), self.parts)]


def _delayed(function: Callable[..., Any]) -> Any:
    import dask

    return dask.delayed(function, pure=False, traverse=False)


def aligned(inputs: Inputs) -> Chunks:
    """The inputs in the chunks of ``X``. Reading a chunk checks that its parts match."""
    X = inputs["X"]
    if not is_dask(X):
        name = next(name for name, value in inputs.items() if is_dask(value))
        raise InputError(f"{name} is a Dask collection, but X is not. Pass {name}.compute().")
    by_input = {"X": _pieces(X, "X")}
    count = len(by_input["X"])
    lengths = _lengths(X)
    for name, value in inputs.items():
        if np.isscalar(value):
            by_input[name] = [value] * count
        elif name != "X" and (_lengths(value) if is_dask(value) else True):
            lengths = lengths or _counted(by_input["X"])
            by_input[name] = _cut(value, name, lengths)
        elif name != "X":
            by_input[name] = _pieces(value, name)
        if len(by_input[name]) != count:
            raise InputError(
                f"X has {count:,} partitions and {name} has {len(by_input[name]):,}, whose lengths "
                "are not known, so their rows cannot be matched. Take both from one frame."
            )
    return Chunks(tuple({name: each[k] for name, each in by_input.items()} for k in range(count)))


def predicted(function: Callable[..., Any], X: Any, offset: object, empty: Any) -> Any:
    """A Dask array of a prediction for each row. ``empty`` has the result's dtype and columns."""
    import dask.array as da

    chunks = aligned({"X": X} | ({} if offset is None else {"offset": offset}))
    lengths = _lengths(X) or [np.nan] * len(chunks.parts)
    pieces = zip(chunks.lazy(partial(_predicted, function)), lengths, strict=True)
    arrays = [da.from_delayed(piece, (n, *empty.shape[1:]), meta=empty) for piece, n in pieces]
    return da.concatenate(arrays, allow_unknown_chunksizes=True)


def _predicted(function: Callable[..., Any], k: int, inputs: Inputs) -> Any:
    try:
        return function(**inputs)
    except InputError as error:
        raise InputError(f"In chunk {k}: {error}") from None


def renumbered(message: str, row_of: Callable[[int], int]) -> str:
    """A message about some rows, with the numbers that the user knows them by."""
    return re.sub(r"(?<=\bin row )\d+", lambda row: str(row_of(int(row[0]))), message)


def _pieces(collection: Any, name: str) -> list[Any]:
    if hasattr(collection, "to_dask_array"):  # a frame or a series
        return list(collection.to_delayed())
    if getattr(collection, "ndim", 0) not in (1, 2):
        raise InputError(f"{name} must be a Dask array of one or two dimensions, or a Dask frame.")
    whole_rows = collection if collection.numblocks[1:] <= (1,) else collection.rechunk({1: -1})
    return list(whole_rows.to_delayed().ravel())


def _lengths(collection: Any) -> tuple[int, ...] | None:
    """Those of an array's chunks, if they are known."""
    is_array = hasattr(collection, "numblocks") and collection.ndim > 0
    return collection.chunks[0] if is_array and not np.isnan(collection.shape[0]) else None


def _counted(pieces: list[Any]) -> tuple[int, ...]:
    import dask

    return tuple(dask.compute(*map(_delayed(len), pieces)))


def _cut(value: Any, name: str, lengths: tuple[int, ...]) -> list[Any]:
    """A column of known length, in memory or not, in pieces of these lengths."""
    import dask

    if len(value) != sum(lengths):
        raise InputError(
            f"The lengths differ: X has {sum(lengths):,} rows and {name} has {len(value):,}."
        )
    if is_dask(value):
        return _pieces(value.rechunk({0: lengths}), name)
    ends = np.cumsum(lengths)
    rows = map(np.arange, ends - lengths, ends)
    return [dask.delayed(take_rows(value, each), traverse=False) for each in rows]
