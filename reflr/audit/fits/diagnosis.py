"""The cause of a wrong fit. Each one rests on evidence, and without evidence none is named."""

from dataclasses import replace

import numpy as np

from reflr.audit.fits.comparison import Comparison
from reflr.audit.fits.search import Explanation, Search
from reflr.audit.fits.stopping_rules import DEFAULT_TOLERANCE, Stop, gradient_is_within
from reflr.display import counted
from reflr.numerics.arrays import Floats

MOST_PRINTED_DIGITS = 12  # the optimum that is rounded for comparison has no more
SHIFT_MARGIN = 1  # in digits: a shift that is no larger than the other errors explains nothing
DRIFT_DIGITS = 3  # a baseline shifts the classes by far more than leaves this many digits
LOST_DIGITS = 1  # on ordinary columns, the predictions have about as many digits as the parameters
NOT_FINITE = Explanation("not converged", "The numbers, or their loss, are not finite.")
OUT_OF_ORDER = Explanation(
    "thresholds out of order",
    "The thresholds must increase, or some levels have no positive probability. A row is at most "
    "of level k with the probability sigmoid(thresholds[k] - score).",
)
UNEXPLAINED = Explanation(
    "unexplained",
    "None of the slips that the audit tries explains these numbers. An early stop can leave such "
    "numbers, and so can an exact fit of other data. If a longer run brings them no nearer, "
    "compare the data and the objective with the tool's.",
    may_be_loose=True,
)


@np.errstate(all="ignore")
def diagnose(found: Comparison, stop: Stop) -> Explanation:
    """Why the given parameters are not the optimum."""
    intended, given, optimum, digits = found.intended, found.given, found.optimum, found.wanted
    if np.isfinite(given).all() and not intended.is_a_model(given):
        rounded = _as_rounded(given, optimum)
        return rounded or Search(found, given).explanation() or OUT_OF_ORDER
    if not np.isfinite(found.excess_loss):
        return NOT_FINITE
    if intended.problem.l1 and _is_shifted(found):
        return Explanation(
            "classes shifted",
            "The classes' rows of coefficients are the optimum's plus one common row, as when they "
            "are centred or one class is a baseline. That changes no probability, but it raises "
            "the penalty.",
        )
    centred = intended.centred(given)
    if intended.digits(given - centred + optimum, optimum).min() >= digits:
        return _of_centred(found, centred, stop)
    shifted = (
        "The classes' rows of coefficients do not sum to zero, as when one class is a baseline. "
        "That changes no probability, but it raises the ridge."
    )
    recorded = _recorded_stop(found, given, stop)
    if intended.digits(centred, optimum).min() >= digits:
        is_slight = found.digits.min() >= DRIFT_DIGITS
        return recorded if recorded and is_slight else Explanation("classes shifted", shifted)
    if not intended.coefficients(given).all():  # centring would hide a lasso's zeros
        other = Search(found, given).explanation()
        if other and other.implied_l1:
            return other
    why = _of_centred(found, centred, stop)
    if found.excess_loss_of(centred) > found.excess_loss / 2:
        return why
    drifted = recorded or (
        not stop.tolerance and gradient_is_within(DEFAULT_TOLERANCE, intended, given)
    )
    if why.cause in ("not converged", "unexplained") and not drifted:
        return Explanation("classes shifted", f"{shifted} Centred, they are still not right.")
    return replace(why, detail=f"{why.detail} {shifted}")


def _is_shifted(found: Comparison) -> bool:
    """Whether one row, added to every class's, is all that keeps them from the optimum."""
    intended, given, optimum = found.intended, found.given, found.optimum
    if not intended.problem.multinomial or found.has_digits:
        return False
    theirs, ours = ((t - t.mean(axis=0)).ravel() for t in map(intended.table, (given, optimum)))
    shift = intended.digits(given - theirs + ours, optimum).min()
    return bool(intended.digits(theirs, ours).min() >= found.wanted > shift + SHIFT_MARGIN)


def _of_centred(found: Comparison, centred: Floats, stop: Stop) -> Explanation:
    if rounded := _as_rounded(centred, found.optimum):
        return rounded
    recorded = _recorded_stop(found, centred, stop)
    if not found.intended.columns:  # an intercept alone is too little evidence for another problem
        return recorded or UNEXPLAINED
    other = Search(found, centred).explanation()
    if other and other.may_be_unfinished and recorded:
        detail = f"{recorded.detail} Then audit again, to rule out another problem. {other.detail}"
        return replace(recorded, detail=detail, may_be_loose=False)
    return other or _cancelled(found, centred) or recorded or UNEXPLAINED


def _cancelled(found: Comparison, centred: Floats) -> Explanation | None:
    """Parameters that have their digits, and predictions that have far fewer."""
    digits = found.intended.digits(centred, found.optimum).min()
    if digits < found.wanted or found.errors.probability < 10 ** (LOST_DIGITS - digits):
        return None
    return Explanation(
        "cancellation",
        "The terms of a score are large and cancel, so the parameters need more digits. "
        "Keep more, or centre the columns.",
        may_be_loose=True,
    )


def _as_rounded(given: Floats, optimum: Floats) -> Explanation | None:
    """Numbers that were copied from a printed table, or stored in single precision."""

    def printed(layout: str) -> bool:
        return all(float(format(a, layout)) == b for a, b in zip(optimum, given, strict=True))

    ways = {"float32": bool((optimum.astype(np.float32) == given).all())}
    for count in range(1, MOST_PRINTED_DIGITS + 1):
        ways[counted(count, "decimal place")] = printed(f".{count}f")
        ways[counted(count, "significant digit")] = printed(f".{count}g")
    way = next((way for way, matches in ways.items() if matches and given.any()), None)
    return (
        None if way is None else Explanation("rounded", f"They are the optimum, rounded to {way}.")
    )


def _recorded_stop(found: Comparison, given: Floats, stop: Stop) -> Explanation | None:
    said = stop.evidence(found.intended, given, found.optimum)
    return Explanation("not converged", said, may_be_loose=True) if said else None
