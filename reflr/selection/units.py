"""The independent units of a problem, which folds and resamples take or leave whole.

A unit is a cluster, else a matched set, else one observation. So a row with a ``frequency_weight``
of k, or with k trials, holds k *copies* of a unit, just as if it had been written out k times.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reflr.inputs.features import Features
from reflr.inputs.labels import ranks
from reflr.numerics.arrays import AnyArray, Floats, Indices, Matrix, floats
from reflr.problem import Problem, altered, read_again, sample_weights, standardised

LARGEST_COUNT = 2.0**53


@dataclass(frozen=True)
class Units:
    """The rows that take part, each with one outcome.

    Attributes:
        problem: Just those rows. A group of trials is a row for each of its outcomes.
        sources: The row of the given problem behind each.
        of_row: Each row's unit.
        copies: How many each unit has.
        weights: Each row's weight in one copy.
    """

    problem: Problem
    sources: Indices
    of_row: Indices
    copies: Indices
    weights: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Units":
        data = problem.observations
        if problem.trials is None:
            rows = np.unique(data.sources())
            y, counts = problem.y[rows], np.ones(len(rows))
        else:
            rows, y, counts = data.sources(), data.y, data.weight_factors[-1]
        total = counts * sample_weights(problem)[rows]
        if problem.frequency_weight is not None and not (total % 1).any():
            counts = total
        if problem.clusters is not None or counts.sum() > LARGEST_COUNT:
            counts = np.ones(len(rows))
        labels = problem.matched if problem.clusters is None else problem.clusters
        of_row = np.arange(len(rows)) if labels is None else ranks(labels[rows])
        copies = np.empty(of_row.max() + 1, np.intp)
        copies[of_row] = counts
        return cls(_on_rows(problem, rows, y, total), rows, of_row, copies, total / counts)

    @property
    def noun(self) -> str:
        if self.problem.clusters is not None:
            return "cluster"
        return "observation" if self.problem.matched is None else "matched set"

    def weights_with(self, copies: AnyArray) -> Floats:
        """Each row's weight, given so many copies of each unit."""
        return floats(self.weights * copies[self.of_row])

    def total(self, copies: AnyArray) -> float:
        """The weight of the summands of the loss, of which a matched set is one."""
        weights = self.weights_with(copies)
        if self.problem.matched is not None:
            sets = ranks(self.problem.matched)
            weights = weights / np.bincount(sets)[sets]
        return float(weights.sum())

    def lacking(self, copies: AnyArray) -> list[object]:
        """The classes that those copies have no row of."""
        y, classes = self.problem.y.astype(np.intp), self.problem.classes
        return list(classes[np.bincount(y, self.weights_with(copies), len(classes)) == 0].tolist())

    def problem_with(self, copies: AnyArray) -> Problem:
        """The problem of those copies. Any standard deviations are their own."""
        whole = self.problem
        part = read_again(whole, sample_weight=self.weights_with(copies))
        part = altered(part, classes=whole.classes, feature_names=whole.feature_names)
        return standardised(part) if whole.standardize else part

    def resamples(self, count: int, rng: np.random.Generator) -> Iterator[Indices]:
        """The bootstrap: as many copies as there are, drawn with replacement."""
        total = int(self.copies.sum())
        return (rng.multinomial(total, self.copies / total) for _ in range(count))

    def dealt(self, folds: int, rng: np.random.Generator) -> Matrix:
        """A row for each fold, with its copies of each unit. Each class is shared out evenly.

        The units are sorted by their rarest class and their rows in it, and dealt in rounds, each
        in a random order. Any further copies of a unit go to folds of their own, at random.
        """
        y, count = self.problem.y.astype(np.intp), len(self.copies)
        rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))[y]
        rarest = np.full(count, rarity.max())
        np.minimum.at(rarest, self.of_row, rarity)
        sizes = [np.bincount(self.of_row, x) for x in (None, rarity == rarest[self.of_row])]
        order = np.lexsort((rng.random(count), -sizes[0], -sizes[1], rarest))
        rounds = (np.arange(count) - np.searchsorted(rarest[order], rarest[order])) // folds
        order = order[np.lexsort((rng.random(count), rounds, rarest[order]))]
        held = sparse.csr_array(([1] * count, (np.arange(count) % folds, order)), (folds, count))
        if (self.copies > 1).any():
            held += sparse.csr_array(rng.multinomial(self.copies - 1, [1 / folds] * folds).T)
        return held


def _on_rows(problem: Problem, rows: Indices, y: Floats, weights: Floats) -> Problem:
    is_whole = np.array_equal(rows, np.arange(len(problem.y)))
    X = Features(problem.X if is_whole else problem.X[rows], None, problem.observations.resolution)
    offset, matched, clusters = (
        x if x is None else x[rows] for x in (problem.offset, problem.matched, problem.clusters)
    )
    inputs = {"X": X, "y": y, "sample_weight": weights, "offset": offset, "matched": matched}
    read = read_again(problem, None, trials=None, **inputs)
    return altered(
        read, classes=problem.classes, feature_names=problem.feature_names, clusters=clusters
    )
