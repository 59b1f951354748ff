"""``validate``: how well a model will predict new rows, by the bootstrap's estimate of optimism.

A fit flatters the rows that it has seen. Its *optimism* is estimated by fitting resamples: each
one's performance on its own rows, less its performance on the original ones. This is the method of
``validate`` in R's rms.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from reflr.display import Table, counted
from reflr.display.progress import shows_progress, tracked
from reflr.errors import RankDeficientError, SeparationError
from reflr.fitting.api import fit, fit_from
from reflr.inference.exports import Columns, Exportable
from reflr.inputs.numbers import whole_number
from reflr.metrics.delong import AucInterval, delong
from reflr.model import Model
from reflr.numerics.arrays import Floats
from reflr.problem import Problem, require_problem, takes_problem
from reflr.selection.performance import MEASURES, Performance
from reflr.selection.units import Units

MANY_FAILURES = 0.05  # of the resamples: they would have been the most optimistic ones


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Exportable):
    """A model's performance on its own rows, and as corrected for optimism.

    Each of the first three has the keys ``"auc"``, ``"brier"`` and ``"calibration slope"``.

    Attributes
    ----------
    apparent : dict
        The performance on the rows that were fitted.
    optimism : dict
        The mean over the resamples of a fit's performance on its resample, less that on the
        original rows. It is NaN if no resample had an optimum.
    corrected : dict
        ``apparent`` less ``optimism``: what to expect on new rows from the same source.
    resamples : int
        How many were drawn.
    without_optimum : int
        How many of them were left out, since they were separated, had dependent columns or lacked
        a class.
    auc_interval : AucInterval or None
        DeLong's 95% interval for the apparent AUC, if the problem is binary and not matched.
    model : Model
        The fit of all the rows.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [2, 7, 13, 18], trials=20)
    >>> found = reflr.validate(problem, resamples=20)
    >>> print(round(found.apparent["auc"], 3), found.without_optimum)
    0.838 0
    """

    apparent: Mapping[str, float]
    optimism: Mapping[str, float]
    resamples: int
    without_optimum: int
    auc_interval: AucInterval | None
    model: Model
    _noun: str
    _without_slope: int

    @property
    def corrected(self) -> dict[str, float]:
        """What to expect on new rows from the same source."""
        return {name: self.apparent[name] - self.optimism[name] for name in MEASURES}

    def _columns(self) -> Columns:
        names = "apparent", "optimism", "corrected"
        return {"measure": MEASURES, **{name: [*getattr(self, name).values()] for name in names}}

    def _table(self) -> Table:
        _, *header = columns = self._columns()
        rows = [
            [name, *(f"{x:.4f}".replace("nan", "-") for x in values)]
            for name, *values in zip(*columns.values(), strict=True)
        ]
        failed = self.without_optimum
        notes = [
            f"{failed or 'None'} of them had no optimum{', and were left out' * bool(failed)}."
        ]
        if failed > MANY_FAILURES * self.resamples:
            notes[0] += " So the optimism may be too low. Merge rare levels, or add a penalty."
        if self._without_slope:
            notes.append(f"{self._without_slope} more had no calibration slope.")
        if found := self.auc_interval:
            notes.append(f"DeLong's 95% interval of the apparent AUC is {found._limits()}.")
        title = f"Validation by {counted(self.resamples, 'bootstrap resample')} of {self._noun}s"
        return Table(title, ["", *header], rows, notes)


@takes_problem
@shows_progress
def validate(
    problem: Problem, *, resamples: int = 200, seed: int = 0, progress: bool | None = None
) -> Validation:
    """The AUC, the Brier score and the calibration slope, corrected for optimism by the bootstrap.

    Each resample is fitted with the problem's own columns and strengths, and is standardised anew.
    So a spline keeps its knots and bounds, and any earlier choice of terms or of a strength is not
    corrected for.

    Parameters
    ----------
    problem : Problem
        Its rows must be in memory. Clusters and matched sets are drawn whole. Without clusters, the
        trials of a group and the copies that a ``frequency_weight`` counts are drawn one by one.
    resamples : int, default 200
        How many to draw.
    seed : int, default 0
        The same seed gives the same resamples.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    Validation

    Raises
    ------
    ReflrError
        The same errors as :func:`fit`, if all the rows have no optimum.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [2, 7, 13, 18], trials=20)
    >>> sorted(reflr.validate(problem, resamples=20).corrected)
    ['auc', 'brier', 'calibration slope']
    """
    require_problem(problem, "validate")
    resamples = whole_number(resamples, "resamples", least=1)
    rng = np.random.default_rng(whole_number(seed, "seed", least=0))
    model, units = fit(problem), Units.of(problem)
    whole = Performance(units.problem, model)
    apparent = whole.on(units.weights_with(units.copies), not (problem.l2 or problem.l1))
    found = np.ma.masked_invalid(np.reshape([*_optimisms(units, resamples, rng)], (-1, 3)))
    interval = None
    if len(problem.classes) == 2 and problem.matched is None:
        scores = whole.linear @ [-1, 1] if problem.multinomial else whole.scores[:, 0]
        interval = delong(scores, whole.y > 0, units.weights, units.of_row, units.copies, 0.95)
    return Validation(
        apparent=dict(zip(MEASURES, apparent.tolist(), strict=True)),
        optimism=dict(zip(MEASURES, found.mean(axis=0).filled(np.nan).tolist(), strict=True)),
        resamples=resamples,
        without_optimum=resamples - len(found),
        auc_interval=interval,
        model=model,
        _noun=units.noun,
        _without_slope=len(found) - int(found[:, -1].count()),
    )


def _optimisms(units: Units, resamples: int, rng: np.random.Generator) -> Iterator[Floats]:
    """That of each resample which has an optimum."""
    problem, original = units.problem, units.weights_with(units.copies)
    for copies in tracked(units.resamples(resamples, rng), resamples):
        if units.lacking(copies):
            continue
        try:
            model = fit_from(units.problem_with(copies).data, None)
        except (SeparationError, RankDeficientError):
            continue
        performance = Performance(problem, model)
        on_its_own = performance.on(units.weights_with(copies), not (problem.l2 or problem.l1))
        yield on_its_own - performance.on(original)
