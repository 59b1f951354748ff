"""``Run``: what an optimizer did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from reflr.display import Printable, Table, counted
from reflr.errors import ConvergenceError
from reflr.model import Model
from reflr.numerics.arrays import Floats, Indices, evenly_spaced
from reflr.problem import Problem


class Status(StrEnum):
    """Why a run ended. Each member equals its text.

    Attributes
    ----------
    CONVERGED
        A ``tol`` was given, an optimum exists, and the last iterate is that close to it.
    OUT_OF_STEPS
        It took all its steps.
    STALLED
        The optimizer ended, or stopped making progress.
    DIVERGED
        The iterates overflowed, or ended with a loss well above where they could have
        stayed.

    Examples
    --------
    >>> import reflr
    >>> reflr.Status.OUT_OF_STEPS == "out of steps"
    True
    """

    CONVERGED = "converged"
    OUT_OF_STEPS = "out of steps"
    STALLED = "stalled"
    DIVERGED = "diverged"


_MEANINGS = {
    Status.OUT_OF_STEPS: "The last iterate is not claimed to be the optimum.",
    Status.STALLED: "It stopped making progress, and is not claimed to be at the optimum.",
    Status.DIVERGED: "There is no model. Lower the rate, or normalise the columns.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Run(Printable):
    """The record of one run of an optimizer.

    Attributes
    ----------
    optimizer : str
        Its name.
    status : Status
        Why it ended.
    steps : numpy.ndarray
        The number of each recorded step, from 0 for the start. The last is always recorded.
    iterates : numpy.ndarray
        The parameters at each, in the order of the problem's ``parameter_names``.
    losses : numpy.ndarray
        The mean objective F / S at each.
    note : str or None
        What is wrong with the problem itself, such as that no optimum exists.
    options : dict
        The numbers, flags and words that the optimizer was given, such as its ``rate``.
    problem : Problem
        What it was trained on.
    model : Model
        The last iterate. If the run diverged, reading it raises ``ConvergenceError``.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> run = reflr.train(problem, reflr.optimizers.newton, steps=3)
    >>> print(run.status, run.losses.round(3))
    out of steps [0.693 0.434 0.414 0.413]
    """

    optimizer: str
    status: Status
    steps: Indices
    iterates: Floats
    losses: Floats
    note: str | None
    options: Mapping[str, object]
    problem: Problem
    _model: Model | None = field(default=None)

    @property
    def model(self) -> Model:
        """The last iterate as a model. A run that diverged has none, and raises."""
        if self._model is None:
            raise ConvergenceError(f"{self.optimizer} diverged. {_MEANINGS[Status.DIVERGED]}")
        return self._model

    def _table(self) -> Table:
        shown = sorted({*evenly_spaced(len(self.steps) - 1, 4).tolist(), len(self.steps) - 1})
        return Table(
            f"{self.optimizer}: {self.status} after {counted(int(self.steps[-1]), 'step')}",
            ["step", "mean loss"],
            [[f"{self.steps[k]:,}", f"{self.losses[k]:.7g}"] for k in shown],
            [note for note in (_MEANINGS.get(self.status), self.note) if note],
        )
