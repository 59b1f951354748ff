"""Every family keeps the protocol. The oracle is mpmath's differentiation of the textbook loss."""

from functools import cache
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from reflr.models import Binomial, Multinomial, Penalty

ROWS = 6
WEIGHT = np.linspace(0.5, 3, ROWS)
LOSSES = {
    "binomial": lambda z, y: mp.log(1 + mp.exp(z[0])) - y * z[0],
    "multinomial": lambda z, y: mp.log(sum(map(mp.exp, z))) - z[y],
}
pytestmark = pytest.mark.parametrize(
    "family", [Binomial(), Multinomial(2, baseline=0), Multinomial(3, baseline=1)], ids=repr
)


def predictor_of(family):
    """With a term for each row, so that scores can stand for a table."""
    return family.predictor(Penalty.on_columns(ROWS, intercepts=0))


def draw(family, seed):
    return np.random.default_rng(seed).standard_normal(predictor_of(family).free.shape)


def block(family):
    """Scores from near 0 to far in the tails, and labels of every class."""
    z = draw(family, 0) * [0.01, 1, 2, 5, 30, 30]
    y = (np.arange(ROWS) % family.classes).astype(float)
    return family.normalised(z, y), y


@cache
@mp.workdps(80)
def derivatives(family, order):
    """For each row, the loss or all its derivatives of one order."""
    z, y = block(family)
    found = np.empty((ROWS, *[len(z)] * order))
    for i, places in product(range(ROWS), product(range(len(z)), repeat=order)):
        counts = [places.count(k) for k in range(len(z))]
        found[i, *places] = mp.diff(
            lambda *scores, i=i: LOSSES[family.name](scores, int(y[i])), z[:, i].tolist(), counts
        )
    return found


def test_the_loss_and_its_derivatives_are_right_in_both_tails(family):
    z, y = block(family)
    assert_allclose(family.losses(z, y), derivatives(family, 0), rtol=1e-14)
    assert_allclose(family.residuals(z, y).T, derivatives(family, 1), rtol=1e-14)
    assert_allclose(family.curvatures(z, y), np.einsum("ikk->ki", derivatives(family, 2)), 1e-14)


def test_the_rivals_probabilities_give_the_residuals(family):
    _, y = block(family)
    r = derivatives(family, 1).T
    assert_allclose(family.residuals_of(family.of_rivals(np.abs(r), y), y), r, rtol=1e-14)


def test_products_gram_matrices_and_roots_all_give_the_same_curvature(family):
    z, y = block(family)
    W = derivatives(family, 2)
    change = draw(family, 1)
    got = family.curvature_product(z, y)(change[:, 1:], slice(1, None))
    assert_allclose(got, np.einsum("ikl,li->ki", W, change)[:, 1:], rtol=1e-12, atol=1e-15)
    assert_allclose(by_roots(family, z, y, np.zeros(())), WEIGHT[:, None, None] * W, rtol=1e-12)


def by_roots(family, z, y, damping):
    """Each row's weighted W, from the family's root of it."""
    W, identities = np.zeros((ROWS, len(z), len(z))), np.tile(np.eye(len(z)), (ROWS, 1, 1))
    for rows, L in family.curvature(z, y, WEIGHT, damping).along(identities):
        np.add.at(W, rows, L[:, :, None] * L[:, None])
    return W


def test_no_direction_that_changes_the_loss_has_less_than_the_least_curvature(family):
    z, y = block(family)
    lowest = np.linalg.eigvalsh(derivatives(family, 2))[:, int(len(z) > 1)]
    least = family.least_curvatures(z, y)[0]
    assert (least <= lowest * (1 + 1e-9)).all()
    assert (least >= lowest / 2).all()


def whole_curvature(family, z, y):
    times = family.curvature_product(family.normalised(z, y), y)
    return np.array([times(np.outer(e, np.ones(ROWS)), slice(None)) for e in np.eye(len(z))]).T


def test_the_lipschitz_constant_is_the_greatest_curvature(family):
    z, y = block(family)
    even = np.where(np.arange(len(z))[:, None] < 2, 0 * z, -99)
    assert np.linalg.eigvalsh(derivatives(family, 2)).max() <= family.lipschitz
    assert np.linalg.eigvalsh(whole_curvature(family, even, y)).max() == pytest.approx(
        family.lipschitz
    )


def test_self_concordance_is_the_fastest_that_curvature_changes(family):
    z, y = block(family)
    rates = [
        np.log(
            family.curvatures(family.normalised(z + np.c_[move], y), y) / family.curvatures(z, y)
        )
        for move in map(np.array, product([-1, 1], repeat=len(z)))
    ]
    assert np.abs(rates).max() == pytest.approx(family.smoothness(y).self_concordance, rel=1e-3)


@pytest.mark.parametrize("size", [1e-6, 1, 20])
@mp.workdps(80)
def test_the_divergence_is_the_rise_above_the_tangent(family, size):
    z, y = block(family)
    change = size * draw(family, 1)

    def rise(i):
        def along(t):
            return LOSSES[family.name](z[:, i] + mp.mpf(1) * t * change[:, i], int(y[i]))

        return float(along(1) - along(0) - mp.diff(along, 0))

    assert_allclose(family.divergence(z, y)(change), [*map(rise, range(ROWS))], rtol=1e-6)


def test_margins_decide_the_loss_and_belong_to_the_rivals(family):
    z, y = block(family)
    margins = family.margins(z, y)
    odds = np.exp(-margins)
    assert_allclose(np.log1p(odds.sum(axis=0)), derivatives(family, 0))
    assert_allclose(family.of_rivals(abs(derivatives(family, 1).T), y), odds / (1 + odds.sum(0)))
    assert_allclose(family.from_margins(margins, y), z, atol=1e-13)
    assert_allclose(family.margins(np.array([z, 2 * z]), y), [margins, 2 * margins])


def test_margin_sizes_are_the_largest_margins_that_scores_of_those_sizes_have(family):
    z, y = block(family)
    corners = [np.c_[signs] * np.abs(z) for signs in map(np.array, product([-1, 1], repeat=len(z)))]
    assert_allclose(family.margin_sizes(np.abs(z), y), family.margins(np.array(corners), y).max(0))


def test_centring_keeps_the_margins_and_makes_the_ridge_least(family):
    z, y = block(family)
    centred = predictor_of(family).centred(z)
    assert_allclose(family.margins(centred, y), family.margins(z, y), atol=1e-13)
    assert_allclose(np.sum(centred * (z - centred), axis=0), 0, atol=1e-11)


def test_the_intercepts_are_the_optimum_without_columns(family):
    totals = np.arange(2.0, family.classes + 2) ** 2
    intercepts = family.intercepts(totals)
    z = family.normalised(np.outer(intercepts, np.ones(family.classes)), np.zeros(family.classes))
    assert_allclose(family.residuals(z, np.arange(family.classes) * 1.0) @ totals, 0, atol=1e-14)
    assert not intercepts[~predictor_of(family).free[:, 0]].any()


def test_corrections_are_tiny_and_make_the_residuals_of_many_scores_sum_to_zero(family):
    z, y = block(family)
    r = family.residuals(z, y)
    corrections = np.reshape(family.residual_corrections(r, y), (-1, ROWS))
    assert (np.abs(corrections) <= 1e-15 * np.abs(r).max(axis=0)).all()
    with mp.workdps(80):
        sums = [mp.fsum(row) for row in np.r_[r, corrections].T]
    assert len(z) == 1 or max(map(abs, sums)) < 1e-30


def test_normalised_scores_overflow_nowhere(family):
    _, y = block(family)
    z = family.normalised(1e4 * draw(family, 0), y)
    assert np.isfinite([family.residuals(z, y), family.curvatures(z, y)]).all()


def test_a_product_keeps_the_curvature_of_a_row_whose_class_is_sure(family):
    z = np.array([[-70.0], [0], [-60]])[: predictor_of(family).scores]
    change = np.array([[3.0], [4], [3]])[: len(z)]
    got = family.curvature_product(z, np.ones(1))(change, slice(None))[:, 0]
    rivals = np.where(z[:, 0] < 0, np.exp(z[:, 0]), 0)
    expected = 3 * rivals if len(z) == 1 else np.where(rivals, -rivals, rivals.sum())
    assert_allclose(got, expected, rtol=1e-12)


def test_damping_adds_curvature(family):
    z, y = block(family)
    c = WEIGHT * family.curvatures(z, y)
    damped = by_roots(family, z, y, damping=np.full(z.shape, 1e-3))
    assert (np.einsum("ikk->ki", damped) > c + 4e-4).all()


def test_a_class_is_as_likely_as_its_loss_says_and_the_last_of_equals_is_likeliest(family):
    z, _ = block(family)
    logs = -np.array([family.losses(z, np.full(ROWS, 1.0 * k)) for k in range(family.classes)]).T
    assert_allclose(family.log_probabilities(z), logs)
    assert_allclose(family.probabilities(z), np.exp(logs))
    assert (family.likeliest(z) == logs.argmax(axis=1)).all()
    assert (family.likeliest(0 * z) == family.classes - 1).all()
