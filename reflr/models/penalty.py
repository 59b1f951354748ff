"""The Penalty seam: a ridge strength and an L1 strength for each term, and what they imply."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflr.numerics.arrays import Floats, Indices


@dataclass(frozen=True)
class Penalty:
    r"""The penalty :math:`\sum_j \tfrac12 \lambda_j \theta_j^2 + \alpha_j |\theta_j|`.

    Attributes:
        l2, l1: λ and α, with an entry for each column and then a 0 for each intercept.
        intercepts: How many of the last terms are intercepts, or an ordinal model's thresholds.
        signs: A table of the coefficients' signs, if they are fixed. The L1 term is then linear,
            and so smooth, and a coefficient whose sign is 0 stays at 0.
    """

    l2: Floats
    l1: Floats
    intercepts: int
    signs: Floats | None = None

    @classmethod
    def on_columns(
        cls, columns: int, intercepts: int, l2: Floats | float = 0.0, l1: Floats | float = 0.0
    ) -> "Penalty":
        """With these strengths on the columns: one for all, or one for each."""
        strengths = np.zeros((2, columns + intercepts))
        strengths[0, :columns] = l2
        strengths[1, :columns] = l1
        return cls(strengths[0], strengths[1], intercepts)

    @cached_property
    def has_ridge(self) -> bool:
        return bool(np.count_nonzero(self.l2))

    @cached_property
    def has_lasso(self) -> bool:
        return bool(np.count_nonzero(self.l1))

    @property
    def is_present(self) -> bool:
        """Whether it acts on any column.

        An optimum then exists if the ``unpenalised`` terms alone have one, and a ridge makes it
        unique. The engine is given only problems of which that has been checked.
        """
        return self.has_ridge or self.has_lasso

    @cached_property
    def unpenalised(self) -> Indices:
        """The places of the terms that go free, with the intercepts."""
        return np.flatnonzero(self.l2 + self.l1 == 0)

    @cached_property
    def is_coercive(self) -> bool:
        """Whether it grows with every coefficient, so that an optimum exists for any rows."""
        return self._covers_all_columns(self.l2 + self.l1)

    @cached_property
    def is_strictly_convex(self) -> bool:
        """Whether it curves in every coefficient, so that it alone bounds the Hessian."""
        return self._covers_all_columns(self.l2)

    @cached_property
    def linear(self) -> Floats:
        """The gradient of the L1 term if the signs are fixed, and else 0."""
        return np.zeros(()) if self.signs is None else self.l1 * self.signs

    def keep(self, places: Indices, intercepts: int) -> "Penalty":
        """The penalty on some of the terms."""
        signs = None if self.signs is None else self.signs[:, places]
        return Penalty(self.l2[places], self.l1[places], intercepts, signs)

    def _covers_all_columns(self, strengths: Floats) -> bool:
        return 0 < int(np.count_nonzero(strengths)) == len(strengths) - self.intercepts


@dataclass(frozen=True)
class PenaltyFactors:
    r"""How the strengths :math:`\lambda` and :math:`\alpha` of a problem fall on each column.

    .. math:: \lambda_j = \lambda f_j d_j^2, \qquad \alpha_j = \alpha f_j d_j

    Attributes:
        given: f, the user's factor for each column, or ``None`` for all 1.
        deviations: d, each column's standard deviation, or ``None`` unless it is standardised.
    """

    given: Floats | None = None
    deviations: Floats | None = None

    @property
    def are_all_one(self) -> bool:
        return self.given is None and self.deviations is None

    @np.errstate(all="ignore")
    def penalty(self, columns: int, intercepts: int, l2: float, l1: float) -> Penalty:
        """That of these strengths."""
        f, d = (1.0 if each is None else each for each in (self.given, self.deviations))
        return Penalty.on_columns(columns, intercepts, l2 and l2 * (f * d * d), l1 and l1 * (f * d))

    def keep(self, columns: Indices) -> "PenaltyFactors":
        """Those of some columns. One past the last is a new column, whose factors are 1."""
        both = self.given, self.deviations
        return PenaltyFactors(*(x if x is None else np.append(x, 1.0)[columns] for x in both))
