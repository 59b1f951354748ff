"""The Family seam: the loss ℓ of some rows, and its derivatives, from their scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reflr.data.rows import Rows
from reflr.models.curvature import Diagonal, RowCurvature
from reflr.models.penalty import Penalty
from reflr.models.predictor import Predictor
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, evenly_spaced, floats

Rises = Callable[[Floats], tuple[Floats, Floats]]


class Smoothness(NamedTuple):
    """What an error bound must know of the loss.

    Attributes:
        self_concordance: While no score moves by more than t, as :meth:`Family.stretched` measures
            it, no curvature changes by more than exp(this × t).
        barrier: The third derivative may be larger by this times the curvature to the power 3/2.
        ulps: The residuals are as if each score were off by so many times its own rounding.
    """

    self_concordance: float
    barrier: float = 0.0
    ulps: float = 1.0


class Words(NamedTuple):
    """How the verdicts speak of a model. ``predicts`` has a place for a count of rows."""

    intercept: str = "the intercept"
    constant: str = "is constant, as the intercept is"
    null_column: str = "is all zeros"
    null_combination: str = "is zero in every row"
    predicts: str = "predicts the class of {} perfectly"
    has_firth: bool = False


class Family(ABC):
    """The loss of some whole units, from the scores ``z`` and the labels ``y`` of their rows.

    A *unit* is one summand of the loss: a row, or a matched set. ``z`` has a row for each score,
    and a column for each row of data. A row's *rivals* are what it must beat, such as the classes
    that it is not, and its *margin* over a rival is by how much it leads.

    The methods that have a body suit one score a row.

    Attributes:
        name: By this, the proof finds its own formulas for the same loss.
        classes: How many labels a row can have.
    """

    name: str
    classes: int
    words = Words()

    def predictor(self, penalty: Penalty) -> Predictor:
        """The map from parameters to the scores that this family takes."""
        return Predictor(penalty)

    def smoothness(self, y: Floats) -> Smoothness:
        return Smoothness(1.0)

    def normalised(self, z: Floats, y: Floats) -> Floats:
        """Scores with the same loss, in the form that the methods below take."""
        return z

    def stretched(self, z: Floats, y: Floats) -> Floats:
        """The scores on a scale that says how far a curvature has changed."""
        return z

    def plain(self, y: Floats) -> "tuple[Family, Floats]":
        """A family and labels with the same margins, whose loss is finite for any scores."""
        return self, y

    def subsample(self, y: Floats, count: int) -> tuple[Indices, Floats]:
        """About so many rows, some with each label, and how many each stands for."""
        strata = [rows for k in range(self.classes) if len(rows := np.flatnonzero(y == k))]
        chosen = [rows[evenly_spaced(len(rows), count // self.classes)] for rows in strata]
        counts = [*map(len, chosen)]
        return np.concatenate(chosen), np.repeat(np.divide([*map(len, strata)], counts), counts)

    def base_rate(self, rows: Rows, y: Floats, weight: Floats) -> Floats:
        """For each score, the intercepts that are best if every coefficient is 0."""
        return np.zeros((1, 0))

    def intercepts(self, totals: Floats) -> Floats:
        """Those that predict each class's share of these total weights, score by score."""
        return np.zeros(0)

    @abstractmethod
    def losses(self, z: Floats, y: Floats) -> Floats:
        """Each row's share of ℓ."""

    @abstractmethod
    def residuals(self, z: Floats, y: Floats) -> Floats:
        """The derivative of ℓ in each score."""

    def residual_corrections(self, r: Floats, y: Floats) -> list[Floats]:
        """Tiny terms that restore an identity which the rounded residuals ``r`` have lost."""
        return []

    @abstractmethod
    def curvatures(self, z: Floats, y: Floats) -> Floats:
        """The second derivative of ℓ in each score: the diagonal of its matrix W."""

    def curvature(self, z: Floats, y: Floats, weight: Floats, damping: Floats) -> RowCurvature:
        """All of W, times the weights, and with ``damping`` added to each score's curvature."""
        return Diagonal(weight * self.curvatures(z, y), damping)

    @abstractmethod
    def divergence(self, z: Floats, y: Floats) -> Callable[[Floats], Floats]:
        """The function from a change in the scores to each row's rise above its tangent."""

    def rises(self, z: Floats, y: Floats, weight: Floats) -> Rises:
        """The weighted sum of :meth:`divergence` for a stack of changes, and its slope in each.

        The function may overwrite the changes. If one is in the hundreds, its rise may overflow.
        """
        divergence, r = self.divergence(z, y), self.residuals(z, y)

        def of_stack(changes: Floats) -> tuple[Floats, Floats]:
            slopes = floats([self.residuals(self.normalised(z + d, y), y) for d in changes]) - r
            return floats([*map(divergence, changes)]) @ weight, weight * slopes

        return of_stack

    def signs(self, y: Floats) -> Indices:
        """1 where a higher score is better for the row, and −1 where a lower one is."""
        return 2 * (y > 0) - 1

    def margins(self, z: AnyArray, y: Floats) -> AnyArray:
        """Each row's margin over each rival. ``z`` may have more axes in front, or be integers."""
        return self.signs(y) * z

    def margin_sizes(self, sizes: Floats, y: Floats) -> Floats:
        """A bound on the size of each margin, from one on the size of each score."""
        return sizes

    def of_rivals(self, values: AnyArray, y: Floats) -> AnyArray:
        """Of a value for each score, the one that belongs to each rival."""
        return values

    def ruled_out(self, z: Floats, y: Floats, beaten: Mask) -> Floats:
        """The scores once the margins over the ``beaten`` rivals are infinite."""
        return np.where(beaten, self.signs(y) * np.inf, z)

    def lost_to(self, z: Floats, y: Floats, rivals: Mask) -> Floats:
        """How much of each row's loss would go if these rivals were ruled out."""
        before, after = (
            np.nan_to_num(each, nan=np.nan) for each in (z, self.ruled_out(z, y, rivals))
        )
        return self.losses(before, y) - self.losses(after, y)


class Softmax(Family):
    """A family in which each row is a softmax over classes, and ``y`` is its class's position.

    Conjugate gradients and the interior-point start need one, with at most one intercept a score.

    Attributes:
        lipschitz: The Lipschitz constant of the residuals: no curvature is greater.
    """

    lipschitz: float

    def base_rate(self, rows: Rows, y: Floats, weight: Floats) -> Floats:
        totals = np.bincount(y.astype(np.intp), weight, self.classes)
        return floats(np.outer(self.intercepts(floats(totals)), rows.constant))

    @abstractmethod
    def probabilities(self, z: Floats) -> Floats:
        """For each row of data, a row with each class's probability. ``z`` may be any scores."""

    @abstractmethod
    def log_probabilities(self, z: Floats) -> Floats:
        """Their logarithms, accurate where a probability rounds to 0 or 1."""

    @abstractmethod
    def likeliest(self, z: Floats) -> Indices:
        """The position of each row's likeliest class. A tie goes to the later one."""

    @abstractmethod
    def least_curvatures(self, z: Floats, y: Floats) -> Floats:
        """For each row, a curvature that W has at least, in any direction that changes ℓ."""

    @abstractmethod
    def curvature_product(self, z: Floats, y: Floats) -> Callable[[Floats, slice], Floats]:
        """The function from a change in the scores of a span of rows to W times it."""

    @abstractmethod
    def from_margins(self, margins: Floats, y: Floats) -> Floats:
        """The scores that have these margins, which may be infinite."""

    @abstractmethod
    def residuals_of(self, p: Floats, y: Floats) -> Floats:
        """The residuals of rows whose rivals have the probabilities ``p``."""
