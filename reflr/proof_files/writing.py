"""``write_proof``: find the true claim, and write it once the checker has accepted it."""

import json
import math
import os
from collections.abc import Callable, Iterator
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from statistics import median_low
from typing import Any

import numpy as np

from reflr import checker
from reflr.data.observations import Observations
from reflr.data.rounding import SLACK_ULPS, with_entry_slack, with_spread_slack
from reflr.display.progress import shows_progress
from reflr.errors import ConvergenceError, InputError, RankDeficientError, SeparationError
from reflr.fitting.api import proved_intervals
from reflr.fitting.conversion import require_unchanged
from reflr.inputs.files import write_atomically
from reflr.inputs.numbers import whole_number
from reflr.limits import MOST_CERTIFIED_DIGITS
from reflr.numerics.arrays import AnyArray
from reflr.problem import Problem, require_problem, takes_problem, written

# The checker's bounds are crude, so that they are short to read. Spare digits make up for it.
SPARE_DIGITS = (25, 100, 400, 1_500)
MOST_RELATIONS = 100  # one is a proof, and each more costs the checker a pass
MOST_WIDE_ROWS = 100  # with more, a relation's numbers outgrow the format, and a count is the proof

Json = dict[str, Any]
NO_SLACK: Json = {"least": {}, "share": {}}


@takes_problem
@shows_progress
def write_proof(
    problem: Problem,
    path: str | os.PathLike[str],
    digits: int = 20,
    *,
    progress: bool | None = None,
) -> str:
    """Write the data, and a proof of whichever claim is true of them.

    The claim is the optimum's intervals, a separating direction, or relations among the columns.
    ``reflr/checker.py`` checks the file with nothing but Python's standard library.

    Parameters
    ----------
    problem : Problem
        With no ``l2``, it may have about 300 parameters that are not held at zero by ``l1``,
        besides any thresholds.
    path : str or path
        The file to write. It holds every row of the data.
    digits : int, default 20
        Each interval has a relative width of at most ``10**-digits``. One that holds zero is at
        most that wide, and so is its effect on any score. At most 1,000.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    str
        The claim in words, as the checker prints it.

    Raises
    ------
    InputError
        If conversion to float64 changed any of the problem's numbers, or the proof would be past
        the checker's limits.
    RankDeficientError, ConvergenceError
        With ``l1``, as :func:`certify` does if the optimum is not unique or a zero is in doubt.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import reflr
    >>> folder = tempfile.TemporaryDirectory()
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> print(reflr.write_proof(problem, pathlib.Path(folder.name, "proof.json"), digits=6))
    Proved. The optimum exists and is unique.
      Parameter 0 is from 1.2140275 to 1.2140277.
      Parameter 1 is from -4.2490967 to -4.2490965.
    Penalties: l2 = 0 and l1 = 0.
    Data: 6 by 1, in 2 classes, with the SHA-256 ...
    >>> folder.cleanup()
    """
    require_problem(problem, "write_proof")
    digits = whole_number(digits, "digits", least=1)
    if digits > MOST_CERTIFIED_DIGITS:
        raise InputError(f"A proof has at most {MOST_CERTIFIED_DIGITS:,} digits, not {digits:,}.")
    require_unchanged(problem)
    as_written = written(problem)
    as_read = checker.problem_of(as_written)
    head: Json = {"format": "reflr-proof", "version": as_read.version, "problem": as_written}
    for claim, witness in _candidates(problem, as_read, digits):
        text = json.dumps(head | {"claim": claim, "witness": witness}, separators=(",", ":"))
        try:
            words = checker.check(text)
        except checker.Refusal as refusal:
            cause = str(refusal)
            if cause.startswith("past a limit") or "too long or too large" in cause:
                raise InputError(f"The checker could not take this proof: {cause}.") from None
        else:
            write_atomically(path, text + "\n")
            return words
    raise ConvergenceError(
        f"No proof was found within the checker's precision: {cause}. Look for a sentinel, or a "
        "class that is all but separated. certify has more precision."
    )


def _candidates(
    problem: Problem, as_read: checker.Model, digits: int
) -> Iterator[tuple[Json, Json]]:
    """Claims and their witnesses, each more careful than the last."""
    from reflr.proof_files.witness import require_room, witness

    data = problem.observations
    if not data.penalty.is_present and MOST_WIDE_ROWS < as_read.rank < as_read.width:
        yield {"kind": "dependence", "relations": [], "slack": NO_SLACK}, {}
    try:
        for spare in SPARE_DIGITS:
            intervals = proved_intervals(problem, digits + spare)
            point = [Fraction(0) if low <= 0 <= high else low for low, high in intervals]
            require_room(as_read, point)
            sizes = np.resize(np.maximum(data.rows.largest(), 1), len(point))
            is_held = np.resize(~data.predictor.no_l1, len(point))
            ends = [
                ["0", "0"] if held and not value else _interval(value, size, digits)
                for value, size, held in zip(point, sizes.tolist(), is_held, strict=True)
            ]
            bits = math.ceil((digits + spare) * math.log2(10))
            yield {"kind": "optimum", "intervals": ends}, witness(as_read, point, bits)
    except SeparationError as error:
        found = [_with_thresholds(np.maximum.accumulate, error.direction, data)]
        claim: Json = {"kind": "separation", "direction": _whole(found[0])}
        for slack in _slacks(with_entry_slack(data), found, error.up_to_rounding):
            yield claim | {"slack": slack}, {}
    except RankDeficientError as error:
        if data.penalty.is_present and not error.relations:  # a lasso's tie
            raise
        found = [_with_thresholds(median_low, v, data) for v in error.relations[:MOST_RELATIONS]]
        claim = {"kind": "dependence", "relations": [*map(_whole, found)]}
        for slack in _slacks(with_spread_slack(data), found, error.up_to_rounding):
            yield claim | {"slack": slack}, {}


def _with_thresholds(
    adjusted: Callable[[AnyArray], Any], v: list[Fraction], data: Observations
) -> list[Fraction]:
    """The search lets a gap between two thresholds be off by rounding, and the checker does not."""
    entries = np.array(v)
    if data.intercepts > 1:
        entries[data.columns :] = adjusted(entries[data.columns :])
    return list(entries)


def _interval(value: Fraction, size: float, digits: int) -> list[str]:
    """Decimals around a parameter whose column has entries up to this size."""
    if not value:
        end = f"1e-{digits + 1 + math.ceil(math.log10(size))}"
        return [f"-{end}", end]
    decimals = Context(digits + 2)
    nearest = decimals.divide(value.numerator, value.denominator)
    return [f"{decimals.next_minus(nearest):g}", f"{decimals.next_plus(nearest):g}"]


def _whole(v: list[Fraction]) -> list[str]:
    """A multiple in whole numbers. ``Decimal`` writes them out however long they are."""
    common = math.lcm(*(x.denominator for x in v))
    return [str(Decimal(int(x * common))) for x in v]


def _slacks(data: Observations, vectors: list[list[Fraction]], is_rounded: bool) -> Iterator[Json]:
    """That of each column which the vectors use, rounded up, and then twice as much.

    The search compares a set's rows with its first, so two of them may be twice as far apart.
    Moving the thresholds can use up some slack too.
    """
    if not is_rounded:
        yield NO_SLACK
        return
    used = np.array(vectors).reshape(-1, data.width)[:, : data.columns].astype(bool).any(axis=0)
    upward = Context(2, ROUND_CEILING)
    for times in (1, 2):
        yield {
            name: {
                str(j): f"{upward.plus(Decimal(times * each[j])):g}"
                for j in np.flatnonzero(used * each)
            }
            for name, each in (("least", data.least_slack), ("share", SLACK_ULPS * data.resolution))
        }
