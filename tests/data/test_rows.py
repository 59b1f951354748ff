"""Every kind of ``Rows`` reads as the plain array does. Accurate products are held to fractions."""

import multiprocessing
import threading
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from reflr.data.dense import DenseRows
from reflr.data.sparse import SparseRows
from reflr.numerics.arrays import dense

ROWS = 600
KINDS = {
    "dense": DenseRows,
    "by column": lambda X, intercept: DenseRows(np.asfortranarray(X), intercept),
    "indexed": lambda X, intercept: DenseRows(X[::-1], intercept).take(np.arange(len(X))[::-1]),
    "sparse": lambda X, intercept: SparseRows(sparse.csr_array(X), intercept),
}
exactly = np.frompyfunc(Fraction, 1, 1)
rng = np.random.default_rng(0)
X = rng.standard_normal((ROWS, 4)) * (rng.random((ROWS, 4)) < [0.5, 0, 1, 0.1]) * [1e6, 1, 1, 1e-6]
X[:, 2] += 2020
X.flags.writeable = False
R = rng.standard_normal((2, ROWS))


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def kind(request, monkeypatch):
    monkeypatch.setattr("reflr.data.dense.BLOCK_ENTRIES", 1)  # so that there are several blocks
    monkeypatch.setattr("reflr.data.dense.EXACT_ENTRIES", 200)
    monkeypatch.setattr("reflr.data.dense.KEPT_ENTRIES", 0)
    monkeypatch.setattr("reflr.data.sparse.THREAD_ENTRIES", 200)
    return request.param


@pytest.fixture(params=[True, False], ids=["intercept", "none"])
def rows(kind, request):
    return kind(X, request.param)


def whole(rows):
    return np.c_[X, np.ones((ROWS, int(rows.intercept)))]


def test_a_pass_gives_the_products_of_the_whole_array(rows):
    A = whole(rows)
    table = R[:, : rows.width]
    assert (len(rows), rows.width) == A.shape
    assert_array_equal(np.vstack(rows.map(lambda _, block: block.dense())), A)
    assert_allclose(rows.times(table), table @ A.T)
    assert_allclose(rows.sums(R), R @ A)
    squares = rows.total(lambda span, block: block.mapped(np.square).sums(R[:, span]))
    assert_allclose(squares, R @ A**2)
    assert_array_equal(rows.largest(), np.abs(A).max(axis=0))


def test_some_rows_or_columns_are_those_of_the_array(rows):
    which = np.array([599, 3, 3, 17])
    assert_array_equal(rows.features(which), X[which])
    assert_array_equal(rows.take(which).take(np.array([3, 0])).features(), X[[17, 599]])
    assert_array_equal(rows.take(which).keep(np.array([0, 2]), False).features(), X[which, ::2])
    assert_array_equal(list(rows.each_column(np.arange(rows.width))), whole(rows).T)
    assert_array_equal(dense(rows.copied().matrix()), X)


def test_accurate_products_have_the_digits_that_they_claim(rows):
    span = slice(7, 150)
    block = rows.block(span)
    A = exactly(whole(rows)[span])
    r = R[:, span]
    table = R[:, : rows.width]
    for parts, left, right, digits in [
        (block.exact_times(table), table, A.T, 29),
        (block.exact_sums(r), r, A, 29),
        (block.chunked_sums(r), r, A, 15),
    ]:
        errors = sum(map(exactly, parts)) - exactly(left) @ right
        assert (abs(errors) <= np.abs(left) @ abs(right).astype(float) / 10**digits).all()


@pytest.mark.parametrize("scores", [1, 2])
@pytest.mark.parametrize("sparse_below", [0, 1])
def test_centred_blocks_add_up_to_the_gram_matrix(rows, scores, sparse_below, monkeypatch):
    monkeypatch.setattr("reflr.data.sparse.SPARSE_BELOW", sparse_below)
    survey = rows.survey()
    centre = np.append(survey.middle - survey.shift, [0.0] * rows.intercept)
    blocks = rows.centred(centre, np.float64, 250)
    used = np.ones((scores, rows.width), dtype=bool)
    gram = sum(block.gram(R[:scores, span], used) for span, block in blocks)
    B = np.hstack([v[:, None] * (whole(rows) - centre) for v in R[:scores]])
    assert_allclose(gram, B.T @ B)


def test_rescaling_by_the_survey_rounds_nothing(rows):
    shift = rows.survey().shift
    scale = 2.0 ** np.array([-20, 0, 3, 20])
    assert (shift != 0).tolist() == [False, False, rows.intercept, False]
    rescaled = rows.rescaled(shift, scale)
    expected = (exactly(X) - exactly(shift)) * exactly(scale)
    assert (rescaled.features() == expected).all()
    assert (rescaled.keep(np.array([2, 3]), True).features() == expected[:, 2:]).all()
    assert (next(rescaled.each_column(np.array([2]))) == expected[:, 2]).all()


def test_one_entry_that_would_round_prevents_a_shift(kind):
    spoiled = X.copy()
    spoiled[1, 2] = 0.1  # a row that the survey does not look at
    assert not kind(spoiled, True).survey().shift.any()


@pytest.fixture
def threaded(monkeypatch):
    monkeypatch.setattr("reflr.data.sparse.THREAD_ENTRIES", 200)
    return SparseRows(sparse.csr_array(X), intercept=True)


def test_sparse_blocks_run_at_once_and_come_back_in_order(threaded):
    all_there = threading.Barrier(4, timeout=20)

    def span_of(span, block):
        all_there.wait()
        return np.arange(ROWS)[span]

    assert_array_equal(np.concatenate(threaded.map(span_of)), np.arange(ROWS))


def test_threads_keep_the_callers_error_state_and_pass_on_errors(threaded):
    def divided(span, _):
        return 1 / np.full(1, float(span.start == 0))

    with np.errstate(divide="ignore"):
        assert threaded.total(divided) == np.inf
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        threaded.total(divided)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads(threaded):
    for _ in range(10):
        threaded.sums(R)
    child = multiprocessing.get_context("fork").Process(target=threaded.sums, args=[R], daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_a_pass_needs_no_threads_once_python_begins_to_exit(threaded, monkeypatch):
    monkeypatch.setattr("concurrent.futures.thread._shutdown", True)
    assert_allclose(threaded.sums(R)[:, :-1], R @ X)


@pytest.mark.parametrize("filled", [slice(0), slice(1), slice(-1, None), slice(300, 310)])
def test_empty_rows_belong_to_a_sparse_block_too(filled, monkeypatch):
    monkeypatch.setattr("reflr.data.sparse.THREAD_ENTRIES", 1)
    monkeypatch.setattr("reflr.data.sparse.ENTRIES_A_COLUMN", 0)
    few = np.zeros_like(X)
    few[filled] = X[filled]
    rows = SparseRows(sparse.csr_array(few), intercept=True)
    assert_allclose(rows.times(np.ones((1, 5)))[0], few.sum(axis=1) + 1)
