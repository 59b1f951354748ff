"""The Hessian without its matrix: products with it, and Newton steps by conjugate gradients.

See https://en.wikipedia.org/wiki/Truncated_Newton_method.
"""

from functools import cached_property, partial

import numpy as np

from reflr.data.limits import MOST_FITTED_PARAMETERS
from reflr.data.observations import Observations
from reflr.data.rows import Block, Rows
from reflr.fitting import tuning
from reflr.fitting.objective import Point, Precision, ScaledObjective, distance
from reflr.fitting.preconditioners import Jacobi, stronger_preconditioner
from reflr.numerics.arrays import Floats, Mask, norm
from reflr.numerics.conjugate_gradient import conjugate_gradient


def products_suit(data: Observations) -> bool:
    """Whether products are the only way, or likely to be the quicker one."""
    if not data.is_penalised or data.parameters < tuning.FEWEST_PARAMETERS_FOR_PRODUCTS:
        return False
    is_too_large = data.parameters > MOST_FITTED_PARAMETERS
    return is_too_large or _cost_of_a_matrix(data) > tuning.MATRIX_PAYS_UP_TO


def _cost_of_a_matrix(data: Observations) -> float:
    """In products: the Gram matrix, dense or sparse, and its factor."""
    stored = float(data.rows.entries)
    rows = len(data)
    product = stored * (data.scores + tuning.READING_COST) + tuning.CALL_COST
    product += tuning.SCORE_COST * data.scores * (rows + data.width)
    sparse_gram = tuning.SPARSE_GRAM_COST * (stored * data.parameters / data.width) ** 2 / rows
    gram = min(rows * float(data.parameters) ** 2, sparse_gram)
    return (gram + 2.0 * data.parameters**3) / tuning.MATRIX_SPEED / product


class HessianProducts:
    """H at the scores ``z``.

    Attributes:
        gave_up: Whether a solution has run out of rounds, or all together out of twice as many.
    """

    def __init__(self, objective: ScaledObjective, z: Floats, kind: type[Jacobi] = Jacobi) -> None:
        self.objective = objective
        self.gave_up = False
        self._rounds = 0
        self.kind = kind
        self._fitted_at: Floats | None = None
        self._all_rounds = 0
        self.move_to(z)
        self.precondition()

    def move_to(self, z: Floats) -> None:
        """Become H at other scores, with the same preconditioner."""
        self.z = z
        self.curvature_times = self.objective.family.curvature_product(z, self.objective.data.y)

    def precondition(self) -> None:
        """Fit the preconditioner to the present scores, unless they have hardly moved."""
        if self._fitted_at is None or distance(self.z, self._fitted_at) > tuning.SETTLED:
            self.preconditioner = self.kind(self.objective, self.z)
            self._fitted_at = self.z

    def times(self, v: Floats) -> Floats:
        """H v."""
        return self._times(self.objective.rows, v)

    @cached_property
    def _rough_rows(self) -> Rows:
        """Solutions need few digits. Whoever uses one measures what it left over, in float64."""
        objective = self.objective
        columns = slice(objective.data.columns)
        most = tuning.SINGLE_UP_TO * objective.ridge[columns]
        is_mild = (self.preconditioner.squares[:, columns] < most).all()
        is_first = objective.precision is Precision.PLAIN and self.kind is Jacobi
        return objective.rows.in_single_precision() if is_mild and is_first else objective.rows

    def _times(self, rows: Rows, v: Floats) -> Floats:
        objective = self.objective

        def product(span: slice, block: Block) -> Floats:
            return block.sums(objective.weight[span] * self.curvature_times(block.times(v), span))

        self._rounds += 1
        total = objective.ridge_times(v)
        total += rows.total(product, len(v))
        return total

    def size(self, g: Floats) -> np.float64:
        """About sqrt(gᵀH⁻¹g)."""
        return norm(self._left(g))

    def solve_roughly(self, g: Floats) -> Floats:
        """LLᵀ g, by the preconditioner alone."""
        return self._right(self._left(g))

    def solve(self, g: Floats, share: float) -> Floats:
        """H⁻¹ g, with that ``share`` of g left over if the rounds suffice."""
        solved = self.solve_among(None, g, share, self._most_rounds)
        self._all_rounds += self._rounds
        self.gave_up |= (
            self._rounds >= self._most_rounds or self._all_rounds > 2 * self._most_rounds
        )
        return solved

    @cached_property
    def _most_rounds(self) -> int:
        """As many as cost what the next way would: a stronger preconditioner, or a matrix."""
        data = self.objective.data
        if not data.l1 and self.kind is not stronger_preconditioner(data):
            return tuning.FEWEST_ROUNDS
        if data.parameters > MOST_FITTED_PARAMETERS:
            return tuning.MOST_ROUNDS
        return tuning.FEWEST_ROUNDS + int(_cost_of_a_matrix(data))

    def solve_among(
        self,
        free: Mask | None,
        g: Floats,
        share: float = tuning.PROXIMAL_SHARE,
        most: int = tuning.PROXIMAL_ROUNDS,
    ) -> Floats:
        """The same in at ``most`` so many rounds. Parameters that are not ``free`` stay 0."""
        left = partial(self._left, free=free)
        self._rounds = 0
        b = left(g)
        unit = float(np.abs(b).max()) or 1.0  # its square may underflow
        b /= unit
        tolerance = share * float(norm(b))
        is_rough = share > tuning.TIGHTEST_SINGLE_SHARE
        times = partial(self._times, self._rough_rows if is_rough else self.objective.rows)
        right = self.preconditioner.right  # H is blind to what the baseline would take away
        u = conjugate_gradient(lambda u: left(times(right(u))), b, tolerance, most)
        return self._right(u * unit)

    def _left(self, g: Floats, free: Mask | None = None) -> Floats:
        data = self.objective.data
        u = self.preconditioner.left(data.completed(g))
        if free is None and data.signs is None:
            return u
        return u * (data.free | data.shifts if free is None else free)

    def _right(self, u: Floats) -> Floats:
        return self.objective.data.against_baseline(self.preconditioner.right(u))


class ProductSteps:
    """Solves for each step only as closely as pays: the truncated Newton method.

    Attributes:
        expected: About how far the step from the last point moves the scores.
        has_arrived: Whether that is so little that one close solution will end the search.
    """

    def __init__(self, objective: ScaledObjective, z: Floats, kind: type[Jacobi]) -> None:
        self.hessian = HessianProducts(objective, z, kind)
        self.expected = np.inf
        self.has_arrived = False
        self._last_size = np.float64(np.nan)

    @property
    def is_nearly_done(self) -> bool:
        """Whether the point after the last step may be the final one."""
        return bool(self.expected < tuning.SETTLED)

    def __call__(self, point: Point, moved: float) -> Floats | None:
        hessian = self.hessian
        hessian.move_to(point.z)
        if tuning.REFITTED_ABOVE < moved < np.inf:
            hessian.precondition()
        size = hessian.size(point.gradient)
        if hessian.gave_up or not np.isfinite(size + hessian.preconditioner.squares.sum()):
            return None
        self.expected = moved * size / self._last_size
        is_stuck = moved < tuning.SETTLED and not size < self._last_size / 2
        self.has_arrived = bool(self.expected < tuning.LAST_STEP or is_stuck or not size)
        if self.has_arrived:
            return None
        # The curvature changes along the step, so a closer solution would be wasted.
        share = np.maximum(self.expected / 3, tuning.LAST_STEP / 5 / self.expected)
        step = -hessian.solve(point.gradient, np.fmin(share, tuning.LOOSEST_SHARE))
        self._last_size = size
        return step
