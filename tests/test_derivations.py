"""Every derivation holds, a false one fails, and what is printed is what was checked."""

import pytest

from reflr import InputError
from reflr.derivations import (
    Derivation,
    FalseStepError,
    basics,
    derive,
    existence,
    extensions,
    inference,
    optimisation,
)
from reflr.derivations.notation import formula, latex

ALL = {
    name: value
    for module in (basics, existence, extensions, inference, optimisation)
    for name, value in vars(module).items()
    if isinstance(value, Derivation)
}


@pytest.mark.parametrize("name", ALL)
def test_it_holds_and_fails_once_its_last_step_is_nudged(name):
    derivation = ALL[name]
    derivation.check()
    last = derivation.steps[-1]
    nudged = last.expression + (1 if last.relation == ">=" else -1)
    steps = (*derivation.steps[:-1], type(last)(last.relation, nudged, last.reason))
    with pytest.raises(FalseStepError, match=f"Step {len(steps)}"):
        Derivation(derivation.start, steps, derivation.given).check()


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("Derivative(sigma(z), z)", "= sigma(z)*(1 + sigma(z))"),
        ("log(a*b)", "= log(a) + log(b)"),  # false for negative a and b
        ("sqrt(z**2)", "= z"),
        ("sigma(z)", "<= 1/2"),
        ("z**2", "< 2*z**2"),  # false at 0
        ("Sum(xx[i], (i, 1, n))**2", "= Sum(xx[i]**2, (i, 1, n))"),
    ],
)
def test_a_false_step_fails(start, step):
    with pytest.raises(FalseStepError):
        derive(start, (step, "wishful thinking")).check()


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("b - a", "b - a"),
        ("a - (b - w)", r"a - \left(b - w\right)"),
        ("-y*(1 - y)", r"- y \, \left(1 - y\right)"),
        ("x*(-g/H)", r"- \frac{x \, g}{H}"),
        ("(a + b)/(2*L)", r"\frac{a + b}{2 \, L}"),
        ("Derivative(-z*sigma(z), z)", r"\frac{d}{d z} \left(- z \, \sigma(z)\right)"),
        ("sigma(-z)**2", r"\sigma(- z)^{2}"),
    ],
)
def test_a_formula_prints_as_it_was_written(source, printed):
    assert latex(formula(source)) == printed


def test_a_reason_stays_text_in_latex():
    assert r"\text{50}\%\text{ off}" in derive("a", ("= a", "50% off")).latex()


def test_a_step_needs_its_relation():
    with pytest.raises(InputError, match="starts with one of"):
        derive("a", ("a", "no relation"))
