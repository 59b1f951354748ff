"""The penalties that people use by mistake: another strength, or another mix of L1 and L2."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reflr.audit.fits.implied_penalties import Stationarity
from reflr.audit.fits.intended import Intended
from reflr.audit.fits.mistaken_problems import Forms, MistakenProblem
from reflr.numerics.arrays import Floats

# A second slip, or a strength that is fitted to the numbers, has to do this many times better.
HANDICAP = 30
MOST_WITHOUT_A_ZERO = 200  # a lasso that keeps more columns than this, and drops none, is rare

StrengthRule = Callable[[float, Intended], float]

_MEAN = "as when the penalty is added to the mean loss, and not to the sum"
STRENGTH_SLIPS: dict[str, StrengthRule] = {
    f"is multiplied by the number of rows, {_MEAN}": lambda s, of: s * of.rows,
    "is divided by the number of rows": lambda s, of: s / of.rows,
    f"is multiplied by the total weight, {_MEAN}": lambda s, of: s * of.moments.weight,
    "is divided by the total weight": lambda s, of: s / of.moments.weight,
    "is multiplied by 2, as when the penalty lacks its 1/2": lambda s, of: s * 2,
    "is multiplied by 0.5": lambda s, of: s / 2,
    "is 1 whatever was asked for, like scikit-learn's unasked default C=1": lambda s, of: 1.0,
    "is left out": lambda s, of: 0.0,
    "is inverted, as when it is taken for scikit-learn's C": lambda s, of: s and 1 / s,
    "is divided by the mean penalty_factor, as glmnet does": lambda s, of: s / of.mean_factor,
}
"""What the usual slips make of a strength s, the likeliest first."""


def usual_mixes(intended: Intended, given: Floats) -> Forms:
    """A ridge, a lasso, an even mix, and the mix read the wrong way round."""
    strength, meant = _mix(intended)
    may_be_lasso = not intended.coefficients(given).all() or len(given) <= MOST_WITHOUT_A_ZERO
    for share in dict.fromkeys([0.0, 1.0, 0.5, 1 - meant] if may_be_lasso else [0.0]):
        if share != meant and strength:
            yield from _remixed(intended, given, strength, share, 1.0)


def other_strengths(intended: Intended, at: Stationarity) -> Forms:
    """The problem itself at the nearest strength that has a name, and at the best of all."""
    given = at.given
    itself = MistakenProblem("", given)
    yield from at_usual_strength(intended, itself, at)
    strength, share = _mix(intended)
    implied = at.strength(share)

    def is_near(other: float) -> bool:
        return abs(implied - other) <= other / HANDICAP

    # One coefficient alone, if it is too small, is the optimum of some ridge.
    free = np.count_nonzero(given) if share and is_near(strength) else len(given)
    if free > 1 and implied < np.inf and not any(map(is_near, _usual_strengths(intended))):
        # A solver's own error often looks like a slight change of strength.
        power = 3 if is_near(strength) else 1 if len(given) > 2 else 2
        yield replace(_at_strength(intended, itself, implied), handicap=HANDICAP**power)


def at_usual_strength(intended: Intended, mistaken: MistakenProblem, at: Stationarity) -> Forms:
    """That problem under the usual slip that comes nearest to the strength which it implies."""
    usual = _usual_strengths(intended)
    at = at.of(mistaken.given, mistaken.penalty)
    if np.isfinite(implied := at.strength(_mix(intended, mistaken)[1])):
        nearest = min(usual, key=lambda strength: abs(strength - implied))
        yield _at_strength(intended, mistaken, nearest, usual[nearest])


def fitted_mixes(intended: Intended, at: Stationarity) -> Forms:
    """Other kinds of penalty, with numbers fitted to the parameters.

    Each needs more nonzero coefficients than it has fitted numbers, or it could explain anything.
    """
    strength, share = _mix(intended)
    given, made_zero = at.given, 0
    if intended.problem.multinomial and not strength:  # the rows were centred as they were read
        coef = intended.coefficients(given := given.copy())
        coef -= np.sort(coef, axis=0)[len(coef) // 2]  # the shift with the least L1 term
        made_zero = intended.columns
    at = replace(at, given=given)
    nonzero = np.count_nonzero(intended.coefficients(given))
    zeros = intended.coefficients(given).size - nonzero - made_zero
    lasso = len(given) <= MOST_WITHOUT_A_ZERO or zeros > 0
    evidence = nonzero + (bool(zeros) and not share)  # a zero shows only that there is an L1 term
    if share and nonzero > 1:
        yield from _remixed(intended, given, at.strength(0.0), 0.0, HANDICAP**2)
    if lasso and share < 1 and nonzero + bool(zeros) > 1:
        yield from _remixed(intended, given, at.strength(1.0), 1.0, HANDICAP ** (1 if zeros else 2))
    if lasso and strength and evidence > 1:
        yield from _remixed(intended, given, strength, at.share(strength), HANDICAP**2)
    if lasso and evidence > 2:
        l2, l1 = at.pair()
        yield from _remixed(intended, given, l2 + l1, l1 / (l2 + l1), HANDICAP**3)


def _mix(intended: Intended, mistaken: MistakenProblem | None = None) -> tuple[float, float]:
    """The penalty as most tools state it: one strength, and the share of it that is L1."""
    l2, l1 = (mistaken and mistaken.penalty) or intended.penalties
    return l2 + l1, l1 and l1 / (l2 + l1)


def _usual_strengths(intended: Intended) -> dict[float, str]:
    """Where two coincide, the likelier is named."""
    meant = _mix(intended)[0]
    found = {rule(meant, intended): said for said, rule in reversed(STRENGTH_SLIPS.items())}
    return {value: said for value, said in found.items() if value != meant and value < np.inf}


def _at_strength(
    intended: Intended, mistaken: MistakenProblem, strength: float, slip: str = ""
) -> MistakenProblem:
    before, share = _mix(intended, mistaken)
    name = {0.0: "l2", 1.0: "l1"}.get(share, "l2 + l1")
    digits = next((d for d in range(4, 17) if f"{strength:.{d}g}" != f"{before:.{d}g}"), 17)
    said = f"at {name}={strength:.{digits}g}, not {before:.{digits}g}"
    said += slip and f", which happens if {name} {slip}"
    difference = f"{mistaken.difference}, and {said}" if mistaken.difference else said
    penalty = strength * (1 - share), strength * share
    return replace(mistaken, difference=difference, penalty=penalty, optimum=None)


def _remixed(
    intended: Intended, given: Floats, strength: float, share: float, handicap: float
) -> Forms:
    if not (0 < strength < np.inf and 0 <= share <= 1):
        return
    meant, before = _mix(intended)
    l2, l1 = float(strength * (1 - share)), float(strength * share)
    net = f"an elastic net whose mix has an L1 share of {share:.4g}"
    kind = {0.0: "a ridge", 1.0: "a lasso"}.get(share, net)
    replaced = {0.0: "the ridge", 1.0: "the lasso"}.get(before, f"an L1 share of {before:.4g}")
    said = f"with {kind} in place of {replaced if meant else 'no penalty'}"
    said += "" if strength == meant else f", at l2={l2:.4g} and l1={l1:.4g}"
    yield MistakenProblem(said, given, penalty=(l2, l1), handicap=handicap)
