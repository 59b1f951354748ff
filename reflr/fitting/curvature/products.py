"""The Hessian without its matrix: products with it, and solutions by conjugate gradients."""

from functools import cached_property, partial

import numpy as np

from reflr.data.observations import Observations
from reflr.data.rows import Block, Rows
from reflr.fitting.accuracy.tolerance import SETTLED
from reflr.fitting.curvature.preconditioners import (
    BlockJacobi,
    Jacobi,
    has_blocks,
    stronger_preconditioner,
)
from reflr.fitting.loss import Precision, distance
from reflr.fitting.objective import Objective
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.models import Softmax
from reflr.numerics.arrays import Floats, Indices, Mask, norm
from reflr.numerics.conjugate_gradient import conjugate_gradient

FEWEST_PARAMETERS = 200  # a smaller matrix is factored in about a millisecond
FEWEST_BLOCKS = 4  # classes: with fewer, their blocks cost nearly as much as the whole matrix
BLOCKS_PAY_FROM = 20  # rounds of one solution. Columns that are unrelated need about 10
MATRIX_PAYS_UP_TO = 40  # products: an easy fit takes some 4 matrices, or some 160 products
FEWEST_ROUNDS = 150  # conjugate gradients get these, before a costlier way is tried
SLOWEST = 190  # columns, which are few enough for a matrix
MOST_ROUNDS = 10_000  # where there is no other way
SINGLE_UP_TO = 1e5  # a column's curvature over its ridge: up to here float32 products do,
TIGHTEST_SINGLE_SHARE = 1e-5  # but only for solutions that may leave this share of the gradient


def products_suit(objective: Objective) -> bool:
    """Whether products are the only way, or likely to be the quicker one. Each one is a pass."""
    parameters = objective.predictor.parameters
    if parameters < FEWEST_PARAMETERS or not takes_any_width(objective.data):
        return False
    is_quicker = _cost_of_a_matrix(objective.data) > MATRIX_PAYS_UP_TO
    return parameters > MOST_FITTED_PARAMETERS or (is_quicker and objective.losses.is_in_memory)


def has_many_classes(objective: Objective) -> bool:
    """Whether the dense blocks of single classes are a small part of a large Hessian."""
    data, predictor = objective.data, objective.predictor
    is_large = predictor.scores >= FEWEST_BLOCKS and predictor.parameters >= FEWEST_PARAMETERS
    return is_large and objective.is_dense_in_memory and takes_any_width(data) and has_blocks(data)


def slowest_columns(moves: Floats) -> Indices:
    """Those that move most in a step, ascending. Nearly flat directions lie among them."""
    return np.sort(np.argsort(-moves)[:SLOWEST])


def takes_any_width(data: Observations) -> bool:
    """Whether the problem can do without the Hessian's matrix."""
    return data.penalty.is_present and isinstance(data.family, Softmax)


def _cost_of_a_matrix(data: Observations) -> float:
    """That of the Gram matrix and its factor, in products. The numbers are measured costs."""
    stored, rows = float(data.rows.entries), len(data)
    scores, parameters = data.predictor.scores, float(data.predictor.parameters)
    # An entry is read and multiplied, a score takes some arithmetic, and NumPy's calls take time.
    product = stored * (4 + scores) + 60 * scores * (rows + data.width) + 3e5
    gram = min(rows * parameters**2, 200 * (stored * parameters / data.width) ** 2 / rows)
    return (gram + 2 * parameters**3) / 8 / product  # BLAS is 8 times as quick on square matrices


class HessianProducts:
    """H at the scores ``z``, for rows in memory.

    Attributes:
        gave_up: Whether a solution has run out of rounds, or all together out of twice as many.
        rounds, all_rounds: How many the last solution took, and how many all did.
    """

    def __init__(self, objective: Objective, z: Floats, kind: type[Jacobi] = Jacobi) -> None:
        self.objective = objective
        self.gave_up = False
        self.rounds = 0
        self.kind = kind
        self._fitted_at: Floats | None = None
        self.all_rounds = 0
        self.move_to(z)
        self.precondition()

    def move_to(self, z: Floats) -> None:
        """Become H at other scores, with the same preconditioner."""
        self.z = z
        self.curvature_times = self.objective.softmax.curvature_product(z, self.objective.data.y)

    def precondition(self) -> None:
        """Fit the preconditioner to the present scores, unless they have hardly moved."""
        if self._fitted_at is None or distance(self.z, self._fitted_at) > SETTLED:
            self.preconditioner = self.kind(self.objective, self.z)
            self._fitted_at = self.z

    def speed_up(self, solved: Floats) -> None:
        """If solutions are slow, take a factor of the columns that stand out in this one.

        On text a few nearly flat directions take most of the rounds, and each has few columns.
        """
        data, is_first = self.objective.data, type(self.preconditioner) is Jacobi
        is_text = data.rows.is_sparse and data.predictor.scores == 1
        if is_first and is_text and self.all_rounds > FEWEST_ROUNDS:
            sizes = np.abs(solved / self.preconditioner.units)[0, : data.columns]
            self.preconditioner = BlockJacobi(self.objective, self.z, slowest_columns(sizes))

    def times(self, v: Floats) -> Floats:
        """H v."""
        return self._times(self.objective.sample.rows, v)

    @cached_property
    def _rough_rows(self) -> Rows:
        """Solutions need few digits. Whoever uses one measures what it left over, in float64."""
        objective = self.objective
        columns = slice(objective.data.columns)
        most = SINGLE_UP_TO * objective.penalty.l2[columns]
        is_mild = (self.preconditioner.squares[:, columns] < most).all()
        is_first = objective.precision is Precision.PLAIN and self.kind is Jacobi
        return (
            objective.sample.rows.in_single_precision()
            if is_mild and is_first
            else objective.sample.rows
        )

    def _times(self, rows: Rows, v: Floats) -> Floats:
        objective = self.objective
        predictor, weight = objective.predictor, objective.sample.weight

        def product(span: slice, block: Block) -> Floats:
            change = self.curvature_times(predictor.times(block.times, v), span)
            return predictor.transposed(block.sums, weight[span] * change)

        self.rounds += 1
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
        self.all_rounds += self.rounds
        self.gave_up |= self.rounds >= self._most_rounds
        self.gave_up |= self.all_rounds > 2 * max(self._most_rounds, FEWEST_ROUNDS)
        return solved

    @cached_property
    def _most_rounds(self) -> int:
        """As many as cost what the next way would: a stronger preconditioner, or a matrix."""
        data = self.objective.data
        if self.kind is Jacobi and has_many_classes(self.objective):
            return BLOCKS_PAY_FROM + data.width // 4
        if not data.penalty.has_lasso and self.kind is not stronger_preconditioner(data):
            return FEWEST_ROUNDS
        if data.predictor.parameters > MOST_FITTED_PARAMETERS:
            return MOST_ROUNDS
        return FEWEST_ROUNDS + int(_cost_of_a_matrix(data))

    def solve_among(self, free: Mask | None, g: Floats, share: float, most: int) -> Floats:
        """The same in at ``most`` so many rounds. Parameters that are not ``free`` stay 0."""
        left = partial(self._left, free=free)
        self.rounds = 0
        b = left(g)
        unit = float(np.abs(b).max()) or 1.0  # its square may underflow
        b /= unit
        tolerance = share * float(norm(b))
        is_rough = share > TIGHTEST_SINGLE_SHARE
        times = partial(self._times, self._rough_rows if is_rough else self.objective.sample.rows)
        right = self.preconditioner.right  # H is blind to what the baseline would take away
        u = conjugate_gradient(lambda u: left(times(right(u))), b, tolerance, most)
        return self._right(u * unit)

    def _left(self, g: Floats, free: Mask | None = None) -> Floats:
        data = self.objective.data
        u = self.preconditioner.left(data.predictor.completed(g))
        if free is None and data.penalty.signs is None:
            return u
        return u * (data.predictor.free | data.predictor.no_l1 if free is None else free)

    def _right(self, u: Floats) -> Floats:
        return self.objective.data.predictor.against_baseline(self.preconditioner.right(u))
