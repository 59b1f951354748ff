"""Firth's penalised likelihood, which has a finite maximum even under separation.

It is not concave. With few rows, or a row far from the rest, it can have several local maxima, so
the search starts from several places and keeps the highest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from reflr.arrays import Floats
from reflr.inference.coordinates import accurate_factor
from reflr.inference.profile import lowest
from reflr.inference.surface import Likelihood, Place
from reflr.sigmoid import sigmoid
from reflr.solver.accuracy import row_lengths
from reflr.solver.design import Design
from reflr.solver.factor import Factor, distance, factorise
from reflr.solver.gram import Method
from reflr.solver.passes import rough_pass, summed
from reflr.solver.start import base_rate

# Each start is the optimum once this many observations a parameter, half of each label, are added.
ADDED = (100.0, 1.0, 0.1, 1e-3)
MOST_LEVERAGE_STARTS = 12


class Firth(Likelihood):
    r"""The loss with Firth's penalty, above its value at the scores ``z``.

    .. math:: F - \tfrac12 \log \det H, \qquad
              \nabla = \sum_i \left[s_i (p_i - y_i) + h_i (p_i - \tfrac12)\right] x_i, \qquad
              h_i = s_i c_i \, x_i^\top H^{-1} x_i
    """

    memory = 20  # H leaves out the penalty's curvature, which the secants learn

    def __init__(self, design: Design, z: Floats, *, is_optimum: bool) -> None:
        super().__init__(design, z)
        self.level, pull = self._penalty(z, accurate_factor(design, z))
        self.better: list[Floats] = []  # the last displacement seen to lie below the anchor
        self.slope = -pull if is_optimum else self.unit * summed(design, self.residuals)

    def at(self, d: Floats) -> Place:
        loss = super().at(d)
        if (factor := factorise(self.design, loss.z, Method.CHOLESKY_64)) is None:
            return Place(d, loss.z, np.inf, loss.gradient * np.nan)
        penalty, pull = self._penalty(loss.z, factor)
        rise = loss.rise + float(self.slope @ d) + (penalty - self.level)
        self.better = [d] if rise < -1e-6 else self.better
        return Place(d, loss.z, rise, loss.gradient + self.slope + pull, factor)

    def _penalty(self, z: Floats, factor: Factor) -> tuple[float, Floats]:
        roots = np.sqrt(self.design.link.curvatures(z))
        h = np.square(roots * row_lengths(self.design, factor))
        return float(np.linalg.slogdet(factor.root)[1]), summed(self.design, h * (sigmoid(z) - 0.5))


def maxima(design: Design) -> Iterator[tuple[Floats, Firth]]:
    """The highest maximum found, and the surface around it, which knows any others.

    If the use of that surface passes a higher point, a better maximum follows.
    """
    origin = rough_pass(design, base_rate(design))
    search = Firth(design, origin.z, is_optimum=False)
    found = _hollows(search, _shrunk_starts(design, origin.z), [])
    found = _hollows(search, _leverage_starts(search, found[0]), found)
    while True:
        best, *others = found
        surface = Firth(design, best.z, is_optimum=True)
        surface.hollows += [place.d - best.d for place in others]
        yield origin.theta + best.d, surface
        found = _hollows(search, [best.d + d for d in surface.better], found)
        if found[0] is best:
            return


def _hollows(surface: Firth, starts: Iterable[Floats], known: list[Place]) -> list[Place]:
    """The distinct local minima that are known or are reached from these starts, lowest first."""
    found = list(known)
    for d in starts:
        if np.isfinite((start := surface.at(d)).rise):
            place = lowest(surface, start)
            found += [place] if all(distance(place.z, other.z) > 1e-4 for other in found) else []
    return sorted(found, key=lambda place: round(place.rise, 9))


def _leverage_starts(surface: Firth, place: Place) -> Iterator[Floats]:
    """A far row adds much to det H once its score is 0. Try those that move there cheaply."""
    design, factor = surface.design, accurate_factor(surface.design, place.z)
    variances = np.square(row_lengths(design, factor))
    reward = np.log1p(design.weight * variances / 4) / 2
    cost = surface.unit * place.z**2 / variances / 2
    worth = np.where(np.abs(place.z) > 2, reward / cost, 0)
    for i in np.argsort(-worth)[: min(np.count_nonzero(worth > 0.03), MOST_LEVERAGE_STARTS)]:
        row = summed(design, 1.0 * (np.arange(len(worth)) == i))
        yield place.d - factor.solve(row) * (place.z[i] / variances[i])


def _shrunk_starts(design: Design, z: Floats) -> Iterator[Floats]:
    """Displacements from ``z``, from much shrinking to almost none."""
    padded = _Padded(design, z)
    place = padded.at(np.zeros(design.data.width))
    yield place.d
    for added in ADDED:
        padded.share = added * design.data.width / (padded.unit * design.total_weight)
        place = lowest(padded, padded.at(place.d), roughly=True)
        yield place.d


class _Padded(Likelihood):
    """The loss if each row's label were moved a little towards 1/2."""

    share = 0.0

    def at(self, d: Floats) -> Place:
        design, loss = self.design, super().at(d)
        shrunk = (design.data.y - 0.5) * self.share / (1 + self.share)
        slope = self.unit * summed(design, self.residuals + design.weight * shrunk)
        return replace(loss, rise=loss.rise + float(slope @ d), gradient=loss.gradient + slope)
