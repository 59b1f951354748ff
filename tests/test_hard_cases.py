"""Small inputs on which other tools go wrong, with 25-digit optima or the right verdict."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from reflr import InputError, Problem, RankDeficientError, SeparationError, certify, fit
from tests.support import exact_margins, parameters, relative_error

CASES = json.loads((Path(__file__).parent / "data" / "hard_cases.json").read_text())


def cases(verdict):
    chosen = [case for case in CASES if case["verdict"].endswith(verdict)]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def problem_of(case):
    X = np.array(case["X"], dtype=case["dtype"] or float)
    options = {name: case[name] for name in ("sample_weight", "l2", "intercept")}
    return Problem(X, case["y"], **options)


@cases("optimum")
def test_fit_and_certify_find_the_optimum(case):
    problem, truth = problem_of(case), [Fraction(value) for value in case["optimum"]]
    assert relative_error(parameters(fit(problem)), truth) <= 1e-12
    proof = certify(problem)
    for (lower, upper), value in zip(proof.intervals, truth, strict=True):
        assert lower - abs(value) / 10**24 <= value <= upper + abs(value) / 10**24
    assert parameters(proof.model).tolist() == [float(value) for value in truth]


@cases("separation")
@pytest.mark.parametrize("solve", [fit, certify])
def test_separation_is_named(case, solve):
    with pytest.raises(SeparationError) as caught:
        solve(problem_of(case))
    error = caught.value
    assert error.up_to_rounding == (case["verdict"] == "any separation")
    if not error.up_to_rounding:
        margins = exact_margins(case["X"], case["y"], error.direction)
        weights = case["sample_weight"] or [1] * len(margins)
        assert min(margin for margin, weight in zip(margins, weights, strict=True) if weight) >= 0
        assert f"{error.kind} separation" == case["verdict"]


@cases("rank deficient")
@pytest.mark.parametrize("solve", [fit, certify])
def test_dependence_is_named(case, solve):
    with pytest.raises(RankDeficientError):
        solve(problem_of(case))


@cases("invalid")
def test_invalid_input_is_refused(case):
    with pytest.raises(InputError):
        problem_of(case)
