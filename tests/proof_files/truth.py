"""Whether a proof file's claim is true, by mpmath and dense arrays. It has its own reader."""

from fractions import Fraction

import mpmath as mp
import numpy as np

from tests.support import exact

DIGITS = 70


def number(text):
    if "x" not in text:
        return Fraction(text)
    digits, exponent = text.split("p")
    before, _, after = digits.partition(".")
    return Fraction(int(before + after, 16), 16 ** len(after)) * Fraction(2) ** int(exponent)


def array(vector, length):
    if isinstance(vector, dict):
        vector = [vector.get(str(j), "0") for j in range(length)]
    return np.array([*map(number, vector)], dtype=object)


def reals(values):
    return np.frompyfunc(lambda x: mp.mpf(x.numerator) / x.denominator, 1, 1)(values)


class Data:
    """``f[i, k]`` times the parameters, plus ``offset[i, k]``, is row i's score for class k."""

    def __init__(self, problem):
        self.columns, classes = problem["columns"], problem["classes"]
        ones = [Fraction(1)] * problem["intercept"]
        self.A = np.array([[*array(row, self.columns), *ones] for row in problem["X"]])
        rows, self.width = self.A.shape
        y, trials = np.array(problem["y"]), np.array(problem["trials"])
        many = problem["multinomial"]
        counts = np.eye(classes, dtype=int)[y] if many else np.c_[trials - y, y]
        self.n = counts * array(problem["weights"], rows)[:, None]
        self.blocks = np.eye(classes, dtype=int) if many else np.array([[0], [1]])
        self.f = np.array([np.kron(self.blocks, x) for x in self.A])
        self.offset = np.outer(array(problem["offset"], rows), [0] * (classes - 1) + [1])
        self.l1, self.l2 = number(problem["l1"]), number(problem["l2"])
        self.penalised = np.resize(np.arange(self.width) < self.columns, self.f.shape[2])
        shifts = ~self.penalised | (not (self.l1 or self.l2))
        columns = np.flatnonzero(shifts[: self.width] & many)
        self.groups = np.tile(np.eye(self.width, dtype=int)[columns], len(self.blocks.T))

    def probabilities(self, theta):
        z = reals(self.f) @ theta + reals(self.offset)
        e = np.frompyfunc(mp.exp, 1, 1)(z - z.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    def loss_gradient(self, p, numbers=reals):
        n = numbers(self.n)
        return np.tensordot(n.sum(axis=1, keepdims=True) * p - n, numbers(self.f))


@mp.workdps(DIGITS)
def optimum_near(data, start):
    """By Newton's method, with the start's zeros and signs if there is an l1. Or else ``None``."""
    theta = reals(start)
    signs = np.sign(start) * data.penalised * bool(data.l1)
    free = np.flatnonzero((start != 0) | ~data.penalised | (not data.l1))
    l1, l2, f, n = map(reals, (data.l1, data.l2, data.f, data.n.sum(axis=1)))
    for _ in range(30):
        p = data.probabilities(theta)
        of_loss = data.loss_gradient(p)
        g = of_loss + l2 * data.penalised * theta + l1 * signs + data.groups @ theta @ data.groups
        H = np.diag(l2 * data.penalised) + data.groups.T @ data.groups
        for i in range(len(n)):
            H = H + n[i] * f[i].T @ (np.diag(p[i]) - np.outer(p[i], p[i])) @ f[i]
        try:
            step = mp.lu_solve(mp.matrix(H[np.ix_(free, free)].tolist()), g[free].tolist())
        except ZeroDivisionError:
            return None
        theta[free] -= list(step)
        if mp.norm(step) < mp.mpf(10) ** (20 - DIGITS):
            holds = (signs * theta >= 0).all() and (abs(np.delete(of_loss, free)) < l1).all()
            return np.array([*map(exact, theta)]) if holds else None
    return None


def signs_within(data, slack, v):
    least, share = (array(slack[key], data.columns) for key in ("least", "share"))
    doubt = np.maximum(least, share * abs(data.A[:, : data.columns])) @ abs(v[: data.columns])
    return np.where(abs(data.A @ v) > doubt, np.sign(data.A @ v), 0)


def is_true(proof):
    data, claim = Data(proof["problem"]), proof["claim"]
    if claim["kind"] == "optimum":
        low, high = np.array([array(ends, 2) for ends in claim["intervals"]]).T
        theta = optimum_near(data, array(proof["witness"]["point"], len(low)))
        return theta is not None and bool(((low <= theta) & (theta <= high)).all())
    if data.l1 or data.l2:
        return False
    if claim["kind"] == "dependence":
        relations = [array(v, data.width) for v in claim["relations"]]
        used = data.n.any(axis=1).astype(bool)
        return all(
            v.any() and not signs_within(data, claim["slack"], v)[used].any() for v in relations
        )
    table = data.blocks @ array(claim["direction"], data.f.shape[2]).reshape(-1, data.width)
    signs = [
        signs_within(data, claim["slack"], own - rival)[data.n[:, k] > 0]
        for k, own in enumerate(table)
        for rival in table
    ]
    return np.concatenate(signs).min() >= 0 < np.concatenate(signs).max()
