"""Each rigorous part of the proof on its own. A loose bound would hide a fault in one of them."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given, settings

from reflr import Problem, oracles
from reflr.proof import balls
from reflr.proof.balls import BallObjective, ball, midpoint, tidy, upper_root
from reflr.proof.bound import Bound, around, bound_at
from reflr.proof.intervals import LARGEST, representative, settled
from tests.support import exact, problems, sample, seeds

ULP = Fraction(1, 2**52)


def holds(enclosure, truth):
    return (
        abs(midpoint(enclosure) - exact(truth))
        <= midpoint(enclosure.rad()) + Fraction(1, 10**45)
        < 1e-20
    )


def derivatives(problem, point):
    objective, w = BallObjective(problem.observations), [arb(value) for value in point]
    z = objective.scores(w)
    return objective, w, objective.gradient(w, z), objective.hessian(objective.curvatures(z))


@settings(max_examples=15)
@given(problems(), seeds)
def test_the_balls_hold_sympys_gradient_and_hessian(problem, seed):
    point = np.random.default_rng(seed).standard_normal(len(problem.parameter_names)).tolist()
    with ctx.workprec(100):
        _, _, g, H = derivatives(problem, point)
    assert all(map(holds, g, oracles.gradient(problem, point)))
    assert all(map(holds, H.entries(), np.ravel(oracles.hessian(problem, point))))


def test_many_blocks_kept_or_not_give_the_same_sums(monkeypatch):
    problem, point = Problem(*sample(0), l2=2), [0.5, -1.0, 2.0, 0.25]
    monkeypatch.setattr(balls, "BLOCK_ENTRIES", 24)
    monkeypatch.setattr(balls, "MOST_KEPT_ENTRIES", 72)
    with ctx.workprec(100):
        objective, _, g, H = derivatives(problem, point)
    assert all(map(holds, g, oracles.gradient(problem, point)))
    assert all(map(holds, H.entries(), np.ravel(oracles.hessian(problem, point))))
    pairs = zip(objective.blocks(), objective.blocks(), strict=True)
    assert [first is again for (_, first), (_, again) in pairs] == [True] * 3 + [False] * 4


def test_huge_scores_still_give_finite_balls():
    objective = BallObjective(Problem([1, 2, 3, 4], [0, 1, 0, 1]).observations)
    z = [arb(sign * 1e300, 1e280) for sign in (1, 1, -1, -1)]
    assert [float(r) for r in objective.residuals(z)] == [1, 0, 0, -1]
    assert all(abs(c) < 1e-300 for c in objective.curvatures(z))


@pytest.mark.parametrize("units", [1e-3, 1e3])
def test_the_bound_has_the_theorems_values(units):
    X, y = sample(1, columns=2)
    problem, point = Problem(X * units, y, sample_weight=50, l2=0.5), [0.1 / units, 0.0, -0.2]
    with ctx.workprec(100):
        objective, w, g, _ = derivatives(problem, point)
        bound = bound_at(w, g, objective)
    inverse = np.linalg.inv(np.array(oracles.hessian(problem, point), float))
    slope, rows = np.array(oracles.gradient(problem, point), float), np.c_[X * units, np.ones(40)]
    assert float(bound.decrement) == pytest.approx(np.sqrt(slope @ inverse @ slope))
    assert float(bound.reach) == pytest.approx(np.sqrt(np.max(np.sum(rows @ inverse * rows, 1))))
    assert list(map(float, bound.deviations)) == pytest.approx(np.sqrt(inverse.diagonal()))


def test_a_singular_hessian_gives_no_bound():
    objective, w, g, _ = derivatives(Problem([[1, 1], [2, 2]], [0, 1], intercept=False), [0.0, 0.0])
    assert bound_at(w, g, objective) is None


def test_the_radius_is_the_theorems_and_needs_a_product_below_one():
    def radii(decrement, reach):
        return Bound(arb(decrement), arb(reach), [arb(3)]).radii()

    with mp.workdps(40):
        truth = exact(3 * -mp.log(1 - mp.mpf(0.25) * 2) / 2)
    assert truth <= midpoint(radii(0.25, 2)[0]) <= truth * (1 + 64 * ULP)
    assert radii(0.25, 0) == [0.75]
    assert radii(0.5, 2) is None
    assert radii(0.75, 2) is None


def test_intervals_reach_at_least_their_radii():
    vanishing = arb(2) ** -(10**9)
    plain, point, tiny = around([arb(3), arb(-1), arb(0)], [arb(0.5), arb(0), vanishing])
    assert (plain, point) == ((Fraction(5, 2), Fraction(7, 2)), (-1, -1))
    assert 0 < tiny[1] == -tiny[0] < Fraction(1, 10**5000)
    assert around([arb(0)], [1 / vanishing]) is None
    assert around([arb(0)], [arb.nan()]) is None


def test_conversions_between_balls_and_fractions():
    assert ball(Fraction(-3, 8)) == -0.375
    assert midpoint(arb(-0.375, 1)) == Fraction(-3, 8)
    assert upper_root(arb(0, 4)) >= 2
    assert tidy(arb(-1e-300, 1)) == -1e-300
    assert tidy(arb(2) ** -(10**9)) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_an_interval_is_settled_by_its_digits_and_its_rounding(sign):
    def is_settled(lower, upper, digits):
        return settled(
            [(Fraction(1), Fraction(1)), tuple(sorted((sign * lower, sign * upper)))], digits
        )

    width, midway, floor = Fraction(3, 10**20), 1 + ULP / 2, Fraction(1, 10**350)
    assert is_settled(3, 3 + width, 20)
    assert not is_settled(3, 3 + width + floor, 20)
    assert not is_settled(Fraction(1, 2), Fraction(1, 2) + width / 3, 20)
    assert not is_settled(midway - floor, midway + floor, 20)
    assert is_settled(midway - floor / 2, midway + floor / 2, 20)
    assert is_settled(Fraction(0), floor, 20)
    assert not is_settled(-floor, floor / 9, 20)
    assert not is_settled(floor / 4, floor / 2, 20)
    assert is_settled(LARGEST, LARGEST + 1, 20)
    assert not is_settled(LARGEST - 1, LARGEST + 1, 20)


def test_the_representative_rounds_as_the_optimum_does():
    tiny = Fraction(1, 10**400)
    assert (
        representative((Fraction(-1), Fraction(0)))
        == representative((Fraction(0), Fraction(1)))
        == 0
    )
    assert representative((Fraction(1, 3), Fraction(1, 3) + tiny)) == 1 / 3
    assert representative((1 + ULP / 2 - tiny, 1 + ULP / 2 + 3 * tiny)) == 1 + ULP / 2
    assert float(representative((LARGEST - 1, LARGEST - 1))) == np.finfo(float).max
    assert representative((LARGEST, LARGEST)) == LARGEST
    with pytest.raises(OverflowError):
        float(LARGEST)
