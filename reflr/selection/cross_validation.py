"""``cross_validate``: the strength of a penalty that best predicts the rows that were held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from reflr.display import Table, counted, listing
from reflr.display.progress import shows_progress, tracked
from reflr.errors import InputError
from reflr.fitting.api import fit
from reflr.inference.exports import Columns, Exportable
from reflr.inputs.containers import as_column
from reflr.inputs.labels import ranks
from reflr.inputs.numbers import whole_number
from reflr.inputs.reading import read_groups
from reflr.model import Model
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, evenly_spaced, read_only, spans
from reflr.problem import Problem, require_problem, takes_problem, with_all_columns
from reflr.selection.fold_paths import Fold, paths_of
from reflr.selection.path import read_strengths
from reflr.selection.units import Units

AT_ONCE = 12  # folds, which share each pass over the rows
PRINTED_STRENGTHS = 6  # besides the two that are chosen


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Exportable):
    """How well each strength of a penalty predicts rows that its fit has not seen.

    Attributes
    ----------
    penalty : str
        ``"l1"`` or ``"l2"``.
    strengths : ndarray
        Its values, in the order given. They are on the scale of the whole problem.
    losses : ndarray
        At each strength, the mean loss of the observations or matched sets while they were held
        out, to about six digits. It is half of ``cv.glmnet``'s deviance.
    standard_errors : ndarray
        Of those means, from how the folds differ.
    best : float
        The strength with the least loss. Of equals, it is the strongest.
    within_one_error : float
        The greatest strength whose loss is within one standard error of the least.
    model, model_within_one_error : Model
        The fit of all the rows at each of those two strengths.
    not_zero : ndarray of int
        At each strength, how many coefficients are not zero in the fit of all the rows.
    folds : ndarray or None
        The fold of each of the problem's rows, counted from 0, or -1 if it takes no part. It is
        ``None`` if the trials or copies of some row are in several folds.

    Examples
    --------
    >>> import reflr
    >>> flowers = reflr.datasets.iris()
    >>> problem = reflr.Problem(flowers.X, flowers.y, multinomial=True)
    >>> reflr.cross_validate(problem, l2=[100, 1, 0.01], folds=5).losses.shape
    (3,)
    """

    penalty: str
    strengths: Floats
    losses: Floats
    standard_errors: Floats
    not_zero: Indices
    folds: Indices | None
    model: Model
    model_within_one_error: Model
    _chosen: tuple[int, int]
    _note: str

    @property
    def best(self) -> float:
        """The strength with the least loss."""
        return float(self.strengths[self._chosen[0]])

    @property
    def within_one_error(self) -> float:
        """The greatest strength whose loss is within one standard error of the least."""
        return float(self.strengths[self._chosen[1]])

    def _columns(self) -> Columns:
        return {
            self.penalty: self.strengths,
            "loss": self.losses,
            "standard_error": self.standard_errors,
            "not_zero": self.not_zero,
        }

    def _table(self) -> Table:
        best, simple = self._chosen
        last = len(self.losses) - 1
        shown = sorted({*evenly_spaced(last, PRINTED_STRENGTHS - 1).tolist(), last, best, simple})
        marks = {simple: "within one error", best: "best"}
        rows = [
            [
                f"{self.strengths[k]:.4g}",
                f"{self.losses[k]:.4f}",
                f"{self.standard_errors[k]:.4f}",
                f"{self.not_zero[k]:,}",
                marks.get(k, ""),
            ]
            for k in shown
        ]
        notes = [self._note]
        if last and 0 < self.best == self.strengths.min():
            notes.append("The weakest strength is the best, so a weaker one may be better still.")
        header = [self.penalty, "loss", "std. error", "not zero", ""]
        title = f"Cross-validation at {counted(last + 1, 'strength')} of {self.penalty}"
        return Table(title, header, rows, notes)


@takes_problem
@shows_progress
def cross_validate(
    problem: Problem,
    *,
    l1: object = None,
    l2: object = None,
    folds: object = 10,
    seed: int = 0,
    progress: bool | None = None,
) -> CrossValidation:
    """Choose the strength of a penalty by how well it predicts rows that are held out.

    Each fold is held out in turn, and the others are fitted along the whole path. Their columns are
    standardised anew, and both strengths shrink with their share of the weight. A formula's knots
    and levels stay those of all the rows.

    Parameters
    ----------
    problem : Problem
        Its other penalty stays as it is. Its rows must be in memory.
    l1, l2 : sequence of float, optional
        The strengths of one of them, as for :func:`penalty_path`. By default, 50 of ``l1``.
    folds : int or column, default 10
        How many folds to draw, or a fold's label for each row. Drawn folds keep each class's share,
        and keep clusters and matched sets whole. Without clusters, the trials of a group and the
        copies that a ``frequency_weight`` counts are drawn one by one.
    seed : int, default 0
        The same seed gives the same folds.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    CrossValidation

    Raises
    ------
    InputError
        If there are more folds than units, labels split a cluster or a matched set, or some class
        has all its rows in one fold.
    ReflrError
        The same errors as :func:`fit`, for all the rows or without some fold.

    Examples
    --------
    >>> import reflr
    >>> flowers = reflr.datasets.iris()
    >>> problem = reflr.Problem(flowers.X, flowers.y, multinomial=True)
    >>> reflr.cross_validate(problem, l2=[1000, 100, 0.1], folds=5).best
    0.1
    """
    require_problem(problem, "cross_validate")
    units = Units.of(problem := with_all_columns(problem))
    rng = np.random.default_rng(whole_number(seed, "seed", least=0))
    held = _drawn(units, folds, rng) if np.isscalar(folds) else _labelled(units, folds, problem)
    count = held.shape[0]
    weights = np.array([_weight_of(held, k, units) for k in range(count)])
    name, strengths = read_strengths(problem, l1, l2)
    falling = np.argsort(-strengths)
    # Last comes a fold of no rows, whose path is that of them all.
    batches = np.array_split(np.arange(count + 1), count // AT_ONCE + 1)
    steps = (x for each in batches for x in _along(units, held, each, name, strengths[falling]))
    found = [*tracked(steps, len(batches) * len(strengths))]
    sums = np.vstack(
        [np.array([x for x, _ in found[s]]).T for s in spans(len(found), len(falling))]
    )
    sums, fits = sums[:-1, np.argsort(falling)], np.array([x for _, x in found[-len(falling) :]])
    fits = fits[np.argsort(falling)]
    losses = sums.sum(axis=0) / weights.sum()
    variances = np.average((sums / weights[:, None] - losses) ** 2, 0, weights) / (count - 1)
    best = int(np.lexsort((-strengths, losses))[0])
    simple = int(
        np.where(losses <= losses[best] + np.sqrt(variances[best]), strengths, -1).argmax()
    )
    models = [fit(problem.with_penalty(**{name: strengths[k]})) for k in (best, simple)]
    tables = fits.reshape(len(fits), -1, problem.observations.width)[..., : problem.X.shape[1]]
    return CrossValidation(
        penalty=name,
        strengths=strengths,
        losses=read_only(losses),
        standard_errors=read_only(np.sqrt(variances)),
        not_zero=read_only(np.count_nonzero(tables, axis=(1, 2))),
        folds=_labels_of(held, units, len(problem.y)),
        model=models[0],
        model_within_one_error=models[1],
        _chosen=(best, simple),
        _note=f"The mean loss of the rows held out, in {count:,} folds of {units.noun}s.",
    )


def _drawn(units: Units, folds: object, rng: np.random.Generator) -> Matrix:
    if (count := whole_number(folds, "folds", least=2)) > (most := int(units.copies.sum())):
        raise InputError(f"There cannot be {count:,} folds of {counted(most, units.noun)}.")
    held = units.dealt(count, rng)
    return held[np.flatnonzero(held.sum(axis=1))]  # copies that fall at random may miss a fold


def _labelled(units: Units, folds: Any, problem: Problem) -> Matrix:
    """A formula's labels may be those of the frame that it was given."""
    rows = problem.source.rows if problem.source else np.arange(len(problem.y))
    if problem.source and np.shape(folds)[:1] == (count := len(rows) + problem.source.dropped,):
        folds = as_column(folds, "folds", count)[rows]
    labels = ranks(read_groups(folds, "folds", len(rows))[units.sources])
    of_unit = np.empty(len(units.copies), np.intp)
    of_unit[units.of_row] = labels
    if (is_split := of_unit[units.of_row] != labels).any():
        raise InputError(
            f"folds splits the {units.noun} of row {rows[units.sources[is_split.argmax()]]}, whose "
            "rows are not independent. Give them one label, or pass a number of folds."
        )
    if not labels.any():
        raise InputError("folds must have at least two labels, among the rows that take part.")
    return sparse.csr_array((units.copies, (of_unit, np.arange(len(of_unit)))))


def _weight_of(held: Matrix, k: int, units: Units) -> float:
    """A fold's weight, if the others have every class."""
    copies = dense(held[[k]])[0]
    if lacking := units.lacking(units.copies - copies):
        raise InputError(
            f"Every row of {listing([*map(repr, lacking)])} is in fold {k}, so the other folds "
            f"cannot learn to predict it. A class needs two {units.noun}s in different folds. "
            "Merge a rare class with another, or leave its rows out."
        )
    return units.total(copies)


def _along(
    units: Units, held: Matrix, batch: Indices, name: str, falling: Floats
) -> Iterator[tuple[list[float], Floats]]:
    """At each strength, the total loss of each of these folds, and the last one's parameters."""
    whole, folds, tests = units.problem.observations, [], []
    for k in batch.tolist():
        copies = dense(held[[k]])[0] if k < held.shape[0] else 0 * units.copies
        share = 1 - units.total(copies) / units.total(units.copies)
        rest = units.problem_with(units.copies - copies)
        rest = rest.with_penalty(l2=share * rest.l2, l1=share * rest.l1)
        shares = (copies / units.copies)[units.of_row[whole.sources()]]
        folds.append(Fold(rest, 1 - shares, share, f"Without fold {k}" if copies.any() else ""))
        test = whole.take(rows := np.flatnonzero(shares))
        tests.append(
            replace(
                test, rows=test.rows.copied(), weight_factors=(*test.weight_factors, shares[rows])
            )
        )
    for fits in paths_of(whole, folds, name, falling.tolist()):
        yield (
            [test.loss(x) if len(test) else 0.0 for test, x in zip(tests, fits, strict=True)],
            fits[-1],
        )


def _labels_of(held: Matrix, units: Units, rows: int) -> Indices | None:
    by_row = np.full(rows, -1)
    by_row[units.sources] = folds = held.argmax(axis=0)[units.of_row]
    is_whole = held.nnz == len(units.copies) and (by_row[units.sources] == folds).all()
    return read_only(by_row) if is_whole else None
