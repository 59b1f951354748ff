"""Confirm the guessed signs or correct them, one face at a time.

A face's optimum is the lasso's if it has the face's signs, and no other column pulls harder than
the L1 strength. If a sign is wrong, go towards it until a coefficient reaches zero, and drop that.
If a column pulls harder, add it. The objective falls each time, so this ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from reflr.arrays import EPSILON, Floats, Indices, floats
from reflr.display import with_progress
from reflr.errors import ConvergenceError, InputError
from reflr.lasso.guess import guess
from reflr.limits import MOST_CERTIFIED_PARAMETERS, MOST_FITTED_PARAMETERS
from reflr.observations import Observations
from reflr.proof.intervals import Interval, representative, settled
from reflr.solver.accuracy import SLACK_ULPS
from reflr.solver.attempts import Attempt, best_attempt, first_attempt
from reflr.solver.survey import design_for

MOST_FACES = 2_000
TIE_DIGITS = (60, 400)
ZERO = (Fraction(0), Fraction(0))


@dataclass(frozen=True)
class Optimum:
    """An optimum, and its intervals if ball arithmetic was used.

    Attributes:
        ties: Columns at zero that pull exactly as hard as the L1 strength, as far as can be told.
        free: The places of a move to other optima. It is empty if this is the only one.
    """

    values: Sequence[Fraction | float] | Floats
    intervals: list[Interval] | None = None
    ties: list[int] = field(default_factory=list)
    free: list[int] = field(default_factory=list)


@np.errstate(all="ignore")
def optimum(
    data: Observations, near: Floats | None, digits: int | None = None, progress: bool = False
) -> Optimum:
    """The optimum as ``fit`` promises it or, with ``digits``, proved."""
    search = _Search(data, near, digits, progress)
    for _ in range(MOST_FACES):
        if found := search.try_face():
            return found
    raise ConvergenceError(
        f"The lasso's zeros had not settled after {MOST_FACES:,} changes. Drop nearly dependent "
        "columns, or add a small l2."
    )


class _Search:
    """A point ``w`` in the user's units, and the ``signs`` of the face on which it lies."""

    def __init__(
        self, data: Observations, near: Floats | None, digits: int | None, progress: bool
    ) -> None:
        self.data, self.digits, self.progress = data, digits, progress
        self.design = design_for(data)
        self.w = self.design.unshifted(guess(self.design, near))
        self.w = np.nan_to_num(self.w * self.design.tiled(self.design.scale, 1.0))
        self.signs = np.sign(self.w[: data.columns])
        self.seen: set[bytes] = set()

    @property
    def places(self) -> Indices:
        """The face's parameters."""
        return np.append(np.flatnonzero(self.signs), np.arange(self.data.columns, self.data.width))

    def try_face(self) -> Optimum | None:
        """The optimum if it lies on this face. Else move to another."""
        key, places = self.places.tobytes() + self.signs[self.signs != 0].tobytes(), self.places
        # On a second visit, only a proof may move us on: rounding could lead in a circle.
        trusting, self.seen = key not in self.seen, self.seen | {key}
        if not len(places):
            return (
                self._in_balls(None, trusting) if self.digits else self._in_floats(None, trusting)
            )
        face = replace(self.data, signs=self.signs.copy()).keep(places)
        attempt = first_attempt(face, self.w[places])
        if not (attempt.assessment.robust or self.data.l2) and self._slid(trusting):
            return None
        attempt = best_attempt(attempt)
        if trusting and self._crossed(attempt.answer()):
            return None
        if trusting and attempt.assessment.accurate:
            found = self._in_floats(attempt, trusting)
            if not (found and self.digits and not found.free and found.intervals is None):
                return found
        return self._in_balls(attempt, trusting)

    def _crossed(self, values: Floats) -> bool:
        """If these values have a wrong sign, go towards them until a coefficient is zero."""
        places, w = self.places, self.w[self.places]
        wrong = np.append(self.signs, 0)[places.clip(max=len(self.signs))] * values < 0
        if wrong.any():
            lengths = np.where(wrong, np.nan_to_num(np.abs(w / (w - values))), np.inf)
            first = places[lengths.argmin()]
            self.w[places] = np.nan_to_num(w + lengths.min() * (values - w))
            self.w[first] = self.signs[first] = 0
        return bool(wrong.any())

    def _slid(self, trusting: bool) -> bool:
        """Whether the support was dependent, and is now smaller."""
        from reflr.lasso.ties import moves_among, slide

        moves = moves_among(self.data, self._within_limit(np.flatnonzero(self.signs)))
        moves = [move for move in moves if trusting or move.exact]
        slide(self.w, self.signs, moves)
        return bool(moves)

    def _in_floats(self, attempt: Attempt | None, trusting: bool) -> Optimum | None:
        """Judge the face by the error estimate, and leave to balls whatever is in doubt."""
        if attempt:
            self.w[self.places], size = attempt.answer(), attempt.design.data.columns
            scaled = np.abs(attempt.point.theta + attempt.step)
            if (scaled <= 4 * attempt.assessment.errors)[:size].any():
                return self._in_balls(attempt, trusting)
        excess, error, slack, ways = self._pulls(attempt)
        outside = self.signs == 0
        free: list[int] = []
        doubtful = outside & ~(excess < -error)
        near = np.flatnonzero(outside & ~(np.abs(excess) > error + slack))
        if len(near) and not self.data.l2 and not (outside & (excess > error + slack)).any():
            from reflr.lasso.ties import moves_among, spanned

            columns = self._within_limit(np.union1d(np.flatnonzero(self.signs), near))
            # The pull on a column that the support makes up follows from the signs, exactly.
            for j, move in spanned(moves_among(self.data, columns), near).items():
                pull = -move.cost(self.signs) / move.changes[j]
                if abs(abs(pull) - 1) <= move.slack:
                    free, doubtful[j] = [*free, *move.changes], False
                elif move.exact:
                    doubtful[j], excess[j], ways[j] = abs(pull) > 1, np.inf, -1 if pull < 0 else 1
        if (doubtful & (excess > error)).any():
            hardest = np.where(doubtful & (excess > error), excess / error, 0.0).argmax()
            self.signs[hardest] = ways[hardest]
            return None
        if doubtful.any():
            return self._in_balls(attempt, trusting, free)
        return Optimum(self.w, free=sorted(set(free)))

    def _pulls(self, attempt: Attempt | None) -> tuple[Floats, Floats, Floats, Floats]:
        """By how much each column's slope exceeds the L1 strength, and the sign that it would take.

        Between those come the error of that excess, and what rounding of the input could add.
        """
        design, data = self.design, self.data
        z = (
            attempt.point.z
            if attempt
            else np.zeros(len(data))
            if data.offset is None
            else data.offset
        )
        r, (g, squares) = design.link.residuals(z), np.zeros((2, data.columns))
        for block in design.blocks:
            columns = design.columns(block)
            g += np.add(*design.chunked_sums(r[block], columns))
            squares += np.abs(r[block]) @ design.squared(columns)
        # |r| is at least the curvature, so Cauchy-Schwarz bounds both kinds of error by these.
        norms, total = np.sqrt(squares), np.sqrt(np.abs(r).sum())
        error = norms * (4 * (attempt.assessment.decrement if attempt else 0) + 8 * EPSILON * total)
        unshifted = norms + np.abs(design.shift * design.scale) * total
        slack = 4 * SLACK_ULPS * data.resolution.max() * unshifted * total
        return np.abs(g) - design.lasso[: data.columns], error, slack, -np.sign(g)

    def _in_balls(
        self, attempt: Attempt | None, trusting: bool, free: Sequence[int] = ()
    ) -> Optimum | None:
        """Judge the face by proof. What hundreds of digits cannot decide is a tie."""
        from reflr.proof.zeros import pulls

        places, least = self.places, self.digits or 15
        if self.digits and not self.data.l2 and len(places) > MOST_CERTIFIED_PARAMETERS:
            raise InputError(
                f"With no l2, certify takes at most {MOST_CERTIFIED_PARAMETERS:,} parameters that "
                f"are not zero, but the optimum has {len(places):,}. Raise l1, or add an l2."
            )
        for digits in [least, *(more for more in TIE_DIGITS if more > least)]:
            proved = self._refined(attempt, digits, trusting) if attempt else []
            if proved is None:
                return None
            intervals = [ZERO] * self.data.width
            for place, interval in zip(places.tolist(), proved, strict=True):
                intervals[place] = interval
            verdicts, ways = pulls(self.data, intervals, bits=256 + 4 * digits)
            verdicts[self.signs != 0] = verdicts[[j for j in free if j < len(verdicts)]] = -1
            if verdicts.max() > 0:
                self.signs[verdicts.argmax()] = ways[verdicts.argmax()]
                return None
            if verdicts.max() < 0:
                break
        values = [representative(interval) for interval in intervals]
        ties = [j for j, sign in enumerate(self.signs) if not (values[j] if sign else verdicts[j])]
        if ties and not (free or self.data.l2):
            from reflr.lasso.ties import free_move, moves_among

            moves = moves_among(self.data, np.union1d(np.flatnonzero(self.signs), ties))
            free = free_move(moves, np.array(ties), np.where(self.signs, self.signs, ways))
        return Optimum(values, intervals, ties, sorted(set(free)))

    def _refined(self, attempt: Attempt, digits: int, trusting: bool) -> list[Interval] | None:
        """The face's intervals, or ``None`` if a sign is wrong and the face has been left."""
        from reflr.handover import refine_attempt

        signs = [*self.signs[self.signs != 0], *[0] * self.data.intercept]
        stages = refine_attempt(attempt, lambda intervals: settled(intervals, digits))
        for stage in with_progress(stages, "certify", shown=self.progress):
            values = (
                [*map(representative, stage.intervals)] if stage.intervals else stage.parameters
            )
            # A wrong sign must survive rounding, however small the value.
            pairs = zip(values, signs, strict=True)
            rounded = floats([_as_float(v) or -s * 5e-324 * (v * int(s) < 0) for v, s in pairs])
            if (trusting or stage.intervals) and self._crossed(rounded):
                return None
        self.w[self.places] = rounded
        return stage.intervals

    def _within_limit(self, columns: Indices) -> Indices:
        if len(columns) > MOST_FITTED_PARAMETERS:
            raise ConvergenceError(
                f"{len(columns):,} columns are in the lasso's support or tie with it, and some "
                f"seem to be dependent. reflr can sort that out for {MOST_FITTED_PARAMETERS:,}. "
                "Raise l1, or add a small l2."
            )
        return columns


def _as_float(value: Fraction) -> float:
    return float(value) if abs(value) < 1e308 else 1e308 * (1 if value > 0 else -1)
