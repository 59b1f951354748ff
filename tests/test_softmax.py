"""The softmax and the multinomial row loss, against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reflr import InputError, multinomial
from reflr.sigmoid import log_sigmoid, sigmoid
from reflr.softmax import log_softmax, softmax


@pytest.mark.parametrize("classes", range(2, 7))
@given(scores=st.lists(st.floats(-800, 800), min_size=6, max_size=6))
@example(scores=[42.0, 1.0, -3.0])
@example(scores=[0.1, -700.3])
def test_the_functions_are_within_a_few_ulps_in_both_tails(classes, scores):
    z = scores[:classes]
    with mp.workdps(750):
        p = [mp.exp(each) / mp.fsum(map(mp.exp, z)) for each in z]
        truths = p, [mp.log(each) for each in p], [p[0] - 1, *p[1:]]
        truths += ([p[0] * (1 - p[0]), *(-p[0] * each for each in p[1:])],)
    ours = softmax(z), log_softmax(z), multinomial.residual(z, 0), multinomial.curvature(z)[0]
    for got, truth, ulps in zip(ours, np.array(truths, float), [6, 6, 6, 12], strict=True):
        assert (np.abs(got - truth) <= ulps * np.spacing(np.abs(truth))).all()


def test_a_tail_that_other_tools_round_to_zero():
    assert log_softmax([42, 1, -3])[0] == -1.5915073751404827e-18


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
@example([0.0, -np.inf])
@example([0.0, 0.1, -740.0])
@example([0.0, -400.0, -400.0])
def test_any_scores_give_probabilities_in_silence(z):
    with np.errstate(all="raise"):
        assert softmax([z, z]).sum(axis=1) == pytest.approx(1)
        assert (log_softmax(z) <= 0).all()
        assert multinomial.curvature(z).sum() == pytest.approx(0)


def test_rows_are_taken_one_by_one():
    z, v = np.random.default_rng(0).standard_normal((2, 4, 3))
    y, p = np.array([2, 0, 1, 1]), np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    W = np.array([np.diag(each) - np.outer(each, each) for each in p])
    np.testing.assert_allclose(multinomial.row_loss(z, y), -np.log(p[np.arange(4), y]))
    np.testing.assert_allclose(multinomial.residual(z, y), p - np.eye(3)[y])
    np.testing.assert_allclose(multinomial.curvature(z), W)
    np.testing.assert_allclose(multinomial.times_curvature(p, v), np.einsum("ikl,il->ik", W, v))
    assert softmax([np.inf, 0]).tolist() == [1, 0]
    assert log_softmax([np.inf, np.inf]).tolist() == [-np.log(2)] * 2
    stacked, labels = np.array([z, z]), np.array([y, y])
    for function, arguments in [
        (multinomial.row_loss, (stacked, labels)),
        (multinomial.curvature, (stacked,)),
        (multinomial.times_curvature, (softmax(stacked), np.array([v, v]))),
    ]:
        expected = function(*(each[0] for each in arguments))
        np.testing.assert_array_equal(function(*arguments)[1], expected)


@pytest.mark.parametrize(
    ("z", "y", "message"),
    [
        (1.0, 0, r"^The softmax needs one score a class, but z has shape \(\)\.$"),
        (np.zeros((2, 0)), 0, "one score a class"),
        (np.zeros((2, 3)), [[0], [1]], r"^y must have shape \(2,\), but has shape \(2, 1\)\.$"),
        (np.zeros((2, 1, 3)), [0, 1], r"shape \(2, 1\), but"),
        (np.zeros((2, 3)), [0, 3], r"^y must hold positions from 0 to 2, not 3\.0\.$"),
    ],
)
def test_bad_shapes_and_labels_are_named(z, y, message):
    with pytest.raises(InputError, match=message):
        multinomial.row_loss(z, y)


@pytest.mark.parametrize("shape", [(70_001,), (9_001, 10), (700, 3, 40), (2, 50_000)])
def test_a_large_array_gets_the_values_of_its_parts(shape):
    z = 30 * np.random.default_rng(0).standard_normal(shape)
    functions = [sigmoid, log_sigmoid, *[softmax, log_softmax] * (z.ndim > 1)]
    for function in functions:
        parts = np.concatenate([function(part) for part in np.array_split(z, min(len(z), 50))])
        np.testing.assert_allclose(function(z), parts, rtol=1e-15)
