"""Check a reflr proof file without reflr: ``python checker.py proof.json``.

Only this file has to be trusted. It computes with integers and fractions, and believes nothing in
the witness. Every model is a list of units. A unit has a weight W, and picks m of its options, each
of which has a score z = f · θ + offset and a weighted count n. With w for the coefficients in θ,

    F(θ) = Σ over units (W log Σ over subsets of m options exp(Σ z) − Σ n z)
           + Σ (l2 w² / 2 + l1 |w|) + a convex term for each gap between two thresholds

is the objective. The page "Proof files" of reflr's manual has the format and the whole argument.
"""

import hashlib
import json
import re
import reprlib
import sys
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import ROUND_HALF_EVEN, ROUND_UP, Context, Decimal
from fractions import Fraction
from itertools import product
from operator import mul
from typing import Any, NamedTuple

MOST_BYTES = 2**27
MOST_CHARACTERS = 4_000  # of one number, whose exponent has at most four digits
MOST_PRODUCTS = 30_000_000  # in any one stage, of numbers that are under 1,000 bits long
MOST_KEPT = 1_000_000  # numbers that a stage makes and keeps, likewise
MOST_CLASSES = 1_000  # or levels
MOST_SLACK = Fraction(1, 1_000)  # of a column's spread, unless the slack is only its last bits:
MOST_ULPS = 9  # so many units in the last place

PENALTIES = ("l2", "l1")

Vector = dict[int, Fraction]  # the entries that are not 0, by their place
ZERO = Fraction(0)
ONE = Fraction(1)


class Refusal(Exception):
    """The file does not prove its claim."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Refusal(otherwise)


def limit(count: int, what: str, most: int = MOST_PRODUCTS) -> None:
    require(count <= most, f"past a limit: over {most:,} {what}")


def bits_in(vectors: Iterable[Vector]) -> int:
    lengths = (abs(x.numerator * x.denominator).bit_length() for v in vectors for x in v.values())
    return max(lengths, default=0)


def fields(value: Any, name: str, keys: str) -> list[Any]:
    require(type(value) is dict and set(value) == set(keys.split()), f"{name} needs just: {keys}")
    return [value[key] for key in keys.split()]


def listed(value: Any, name: str, length: int | None = None) -> list[Any]:
    require(type(value) is list, f"{name} is not a list")
    require(length in (None, len(value)), f"{name} has {len(value)} entries, not {length}")
    return list(value)


def whole(value: Any, name: str, most: int) -> int:
    require(type(value) is int and 0 <= value <= most, f"{name} is not an integer, 0 to {most}")
    return int(value)


def matched(value: Any, name: str, pattern: str) -> re.Match[str]:
    is_short = type(value) is str and len(value) <= MOST_CHARACTERS
    if is_short and (match := re.fullmatch(pattern, value, re.ASCII)):
        return match
    raise Refusal(f"{name} holds {reprlib.repr(value)}, which is malformed, too long or too large")


def hexadecimal(value: Any, name: str) -> Fraction:
    match = matched(value, name, r"(-?0x[0-9a-f]+)(?:\.([0-9a-f]+))?p([+-]?\d{1,4})")
    before, after, exponent = match.groups("")
    return int(before + after, 16) * Fraction(2) ** (int(exponent) - 4 * len(after))


def rational(value: Any, name: str) -> Fraction:
    return Fraction(matched(value, name, r"-?\d+(/[1-9]\d*|(\.\d+)?([eE][+-]?\d{1,4})?)")[0])


def decimal(x: Fraction, digits: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    return Context(digits, rounding).divide(x.numerator, x.denominator)


def plain(x: Fraction, digits: int = 2, rounding: str = ROUND_UP) -> str:
    """As 2010, 0.25 or 1.8e-15, however the file spelled it."""
    short = decimal(x, digits, rounding).normalize()
    return f"{short:f}" if -5 < short.adjusted() < 16 else f"{short:e}"


def vector(value: Any, name: str, length: int, read: Callable[..., Fraction]) -> Vector:
    """From a list of all the entries, or an object of some by their places."""
    if type(value) is dict:
        places = (int(matched(key, name, r"0|[1-9]\d*")[0]) for key in value)
        entries = {whole(j, f"a place in {name}", length - 1): value[str(j)] for j in places}
    else:
        entries = dict(enumerate(listed(value, name, length)))
    return {j: x for j in sorted(entries) if (x := read(entries[j], name))}


def dot(u: Vector, v: Vector) -> Fraction:
    return sum((u[j] * v[j] for j in u.keys() & v.keys()), ZERO)


def add(total: Vector, c: Fraction, v: Vector) -> None:
    for j, x in v.items():
        total[j] += c * x


def combined(terms: Iterable[tuple[Fraction, Vector]]) -> Vector:
    """Σ c v."""
    total: Vector = defaultdict(Fraction)
    for c, v in terms:
        add(total, c, v)
    return {j: x for j, x in total.items() if x}


def difference(u: Vector, v: Vector) -> Vector:
    return combined([(ONE, u), (-ONE, v)])


def size(v: Vector) -> Fraction:
    """Σ |v|, which is at least the length of v."""
    return sum(map(abs, v.values()), ZERO)


def exp_bounds(t: Fraction, bits: int) -> tuple[int, int]:
    """Whole numbers low ≤ exp(−t) × 2**bits ≤ high, for t ≥ 0 and bits ≥ 1. It rounds outward."""
    if t > bits:
        return 0, 1
    one = 2**bits
    halvings = int(t).bit_length() + 1
    x = t * one // 2**halvings  # in units of 1 / one; even x + 1 is at most a half
    low = high = n = 0
    low_term = high_term = one
    while high_term > 1:  # the series of exp(x)
        low, high, n = low + low_term, high + high_term, n + 1
        low_term = low_term * x // (n * one)
        high_term = -(-high_term * (x + 1) // (n * one))
    high += 2 * high_term  # each term that is left is at most half of the one before
    for _ in range(halvings):
        low, high = low * low // one, -(-high * high // one)
    return one * one // high, -(-one * one // low)


def inclusion(z: list[Fraction], m: int, bits: int) -> list[Fraction]:
    """Lower bounds on the probability that each option is among the m which a unit picks.

    The true ones sum to m, so all their errors add up to what these fall short of m.
    """
    if not m:
        return [ZERO] * len(z)
    one, level = 2**bits, sorted(z)[-m]
    # The coefficient of tᵐ in Π (a + b t) sums over the subsets, if each b / a is exp(z − level).
    a = [exp_bounds(score - level, bits) if score > level else (one, one) for score in z]
    b = [(one, one) if score > level else exp_bounds(level - score, bits) for score in z]
    lows, highs = ([(a[k][side], b[k][side]) for k in range(len(z))] for side in (0, 1))

    def products(factors: list[tuple[int, int]], first: int) -> list[list[int]]:
        """Of ``first`` and the leading 0, 1, 2, … factors, up to tᵐ and rounded down."""
        table = [[first] + [0] * m]
        for a, b in factors:
            shifted = zip(table[-1], [0, *table[-1]], strict=False)
            table.append([(a * x + b * y) >> bits for x, y in shifted])
        return table

    total = -products(highs, -one)[-1][m]  # the two minus signs round it up
    before, after = products(lows, one), products(lows[::-1], one)[::-1]
    others = (sum(map(mul, before[k], after[k + 1][m - 1 :: -1])) for k in range(len(z)))
    return [Fraction(b[k][0] * each // (one * total), one) for k, each in enumerate(others)]


def repulsions(z: list[Fraction], m: int, bits: int, p: list[Fraction], a: int) -> list[Fraction]:
    """For each other option b, at most P(b) − P(b | a is picked), from lower bounds p on P."""
    given = inclusion(z[:a] + z[a + 1 :], m - 1, bits)
    given.insert(a, ZERO)
    error = m - 1 - sum(given)
    return [max(p[b] - q - error, ZERO) for b, q in enumerate(given)]


class Row(NamedTuple):
    x: Vector  # it ends in a 1 if there is an intercept
    n: Vector  # the weighted count of each class or level
    offset: Fraction


class Option(NamedTuple):
    x: Vector
    n: Fraction
    offset: Fraction = ZERO
    start: int = 0  # the place in θ at which x begins
    is_row: bool = True  # and so open to rounding

    @property
    def f(self) -> Vector:
        return {self.start + j: x for j, x in self.x.items()} if self.start else self.x


class Unit(NamedTuple):
    options: list[Option]
    weight: Fraction
    picks: int = 1

    def scores(self, theta: Vector) -> list[Fraction]:
        return [dot(option.f, theta) + option.offset for option in self.options]


class Model(ABC):
    """What the models share. θ has a block of ``width`` parameters, or one for each class."""

    KEYS = "X y weights offset columns l2 l1"
    version, noun, multinomial = 2, "unit", False
    units: int
    uses: int  # at most so many options come of one row
    rank: int  # at most so many of the margins in one block are independent
    steps = longest = 0  # the sum and the largest of a unit's options times its picks past one
    spans: tuple[Vector, ...] = ()  # for each gap between two thresholds, its vector q
    tag: str  # it ends the first line of the hash
    shape: str
    separated = "favours no wrong class and some right one"
    dependent, related = "the rows of some weight the columns", "scores those rows 0"

    def __init__(self, value: Any, counts: list[Vector], classes: int, intercepts: int) -> None:
        self.columns = whole(value["columns"], "columns", MOST_PRODUCTS)
        self.parameters = self.width = self.columns + intercepts
        self.classes = range(classes)
        by_column = type(value["l2"]) is list and self.columns > 0
        self.version = 3 if by_column else self.version
        lists = (listed(value[k], k, self.columns) if by_column else [value[k]] for k in PENALTIES)
        self.penalties = [  # l2 and l1, for each column or once for all
            [*map(hexadecimal, pair, PENALTIES)] for pair in zip(*lists, strict=True)
        ]
        require(min(map(min, self.penalties)) >= 0, "a penalty is negative")
        require(classes >= 2 and self.width, "the problem is empty")
        X, weights, offset = (by_row(value, key) for key in ("X", "weights", "offset"))
        ones = {self.columns: ONE} if value.get("intercept") else {}
        self.rows = []
        for i, count in enumerate(counts):
            x = vector(X[i], f"row {i} of X", self.columns, hexadecimal)
            weight = hexadecimal(weights[i], f"weight {i}")
            require(weight >= 0, f"weight {i} is negative")
            shift = hexadecimal(offset[i], f"offset {i}")
            self.rows.append(Row(x | ones, combined([(weight, count)]), shift))
        self.vectors = [dict(enumerate(x for pair in self.penalties for x in pair))]
        self.vectors += [v for x, n, offset in self.rows for v in (x, n, {0: offset})]
        self.bits = bits_in(self.vectors)
        limit(self.bits, "bits in a number of the problem", 1_200)  # any float64 has fewer

    @abstractmethod
    def unit(self, i: int) -> Unit:
        """They are not kept, since rows times classes can far outnumber a file's bytes."""

    def signs(self, d: Vector, slack: "Slack") -> Iterator[tuple[int, int]]:
        """Units with the signs of their least and greatest margins: picked less unpicked scores."""
        w = {j: x for j, x in d.items() if j < self.columns}
        for i in range(self.units):
            ranges: list[list[tuple[Fraction, Fraction]]] = [[], []]
            for option in self.unit(i).options:
                score = dot(option.f, d)
                doubt = slack.doubt(option.x, w) if option.is_row else ZERO
                ranges[not option.n].append((score - doubt, score + doubt))
            (low, high), (rival_low, rival_high) = (zip(*each, strict=True) for each in ranges)
            yield from ((i, -(min(high) < max(rival_low))), (i, max(low) > min(rival_high)))

    def gaps(self, theta: Vector, bits: int) -> Iterator[tuple[Fraction, Fraction, Vector]]:
        """Each convex term that no unit holds: its gradient is c v, with c from low to high."""
        yield from ()

    def largest(self) -> Fraction:
        """At least the size of each entry of f, in the units of some weight."""
        return max((abs(x) for row in self.rows if row.n for x in row.x.values()), default=ZERO)

    def afford(self, products: int, bits: int, stage: str) -> None:
        """Refuse a stage whose products, with numbers of so many bits, would take too long."""
        limit(products * (1 + (self.bits + bits) // 1_000) ** 2, f"products for {stage}")

    def penalty(self, j: int) -> list[Fraction]:
        """The l2 and the l1 of a parameter."""
        column = j % self.width
        return self.penalties[column % len(self.penalties)] if column < self.columns else [ZERO] * 2

    def require_unpenalised(self, v: Vector) -> None:
        require(not any(any(self.penalty(j)) for j in v), "there is a penalty along the claim")

    def constraints(self, theta: Vector) -> tuple[set[int], list[range]]:
        """The coefficients that l1 holds at 0, and the groups that are centred to sum to 0."""
        count, width = self.parameters, self.width
        held = {j for j in range(count) if self.penalty(j)[1] and j not in theta}
        # Adding one number to a group, which has an entry in each class, leaves F as it is.
        free = (j for j in range(width) if self.multinomial and not any(self.penalty(j)))
        return held, [range(j, count, width) for j in free]

    def hash(self) -> str:
        head = f"{self.columns} {self.width} {len(self.classes)} {self.tag}"
        head += " by column" * (self.version == 3)
        digest = hashlib.sha256(head.encode())
        for v in self.vectors:
            line = " ".join(f"{j}:{x.numerator:x}/{x.denominator:x}" for j, x in v.items() if x)
            digest.update(f"\n{line}".encode())
        return digest.hexdigest()


def by_row(value: Any, key: str) -> list[Any]:
    require(listed(value["X"], "X"), "the problem is empty")
    return listed(value[key], key, len(value["X"]))


def labels(value: Any, most: int) -> list[Vector]:
    return [{whole(k, f"y {i}", most): ONE} for i, k in enumerate(by_row(value, "y"))]


class Problem(Model):
    """Ordinary logistic regression: a row picks one class. Of two, the first scores 0."""

    version, noun = 1, "row"

    def __init__(self, value: Any) -> None:
        keys = f"{self.KEYS} trials classes multinomial intercept"
        *_, classes, many, intercept = fields(value, "problem", keys)
        require(type(many) is type(intercept) is bool, "multinomial or intercept is not a boolean")
        self.uses = whole(classes, "classes", MOST_CLASSES if many else 2)
        counts = []
        for i, (k, m) in enumerate(zip(by_row(value, "y"), by_row(value, "trials"), strict=True)):
            whole(m, f"trials {i}", 2**64)
            whole(k, f"y {i}", classes - 1 if many else m)
            counts.append({k: ONE} if many else {0: Fraction(m - k), 1: Fraction(k)})
        super().__init__(value, counts, classes, intercept)
        is_plain = set(value["trials"]) == {1} and not any(row.offset for row in self.rows)
        require(is_plain or not many, "many classes have no groups or offsets")
        self.multinomial, self.parameters = many, self.width * (classes if many else 1)
        self.units, self.rank = len(self.rows), sum(bool(row.n) for row in self.rows)
        self.tag, self.shape = f"{many:d}", f"{classes} classes"

    def unit(self, i: int) -> Unit:
        x, n, offset = self.rows[i]
        if self.multinomial:
            options = [Option(x, n.get(k, ZERO), start=k * self.width) for k in self.classes]
        else:
            options = [Option({}, n.get(0, ZERO)), Option(x, n.get(1, ZERO), offset)]
        return Unit(options, size(n))

    def signs(self, d: Vector, slack: "Slack") -> Iterator[tuple[int, int]]:
        """Both scores of a margin come from one row, so its rounding acts on their difference."""
        blocks: dict[int, Vector] = defaultdict(dict)
        for j, x in d.items():
            blocks[j // self.width if self.multinomial else 1][j % self.width] = x
        # Of the classes that the direction leaves alone, one stands for all.
        rivals = [*blocks.values()] + [{}] * (len(blocks) < len(self.classes))
        for i, row in enumerate(self.rows):
            for own, rival in product(row.n, rivals):
                v = difference(blocks[own], rival)
                margin = dot(v, row.x)
                doubt = margin and slack.doubt(row.x, v)
                yield i, (margin > doubt) - (margin < -doubt)


class Conditional(Model):
    """A matched set with both outcomes picks its cases from among its rows."""

    uses, tag = 1, "conditional"
    separated = "puts no control above a case of its set but some case above a control"
    dependent = "the differences within sets the columns"
    related = "gives the cases and controls of a set one score"

    def __init__(self, value: Any) -> None:
        fields(value, "problem", f"{self.KEYS} sets")
        super().__init__(value, labels(value, 1), 2, 0)
        sets = [whole(s, "a row's set", len(self.rows) - 1) for s in by_row(value, "sets")]
        self.vectors.append(dict(enumerate(map(Fraction, sets))))
        members: dict[int, list[Row]] = defaultdict(list)
        for s, row in zip(sets, self.rows, strict=True):
            members[s] += [row] if row.n else []
        self.sets = []
        for s, rows in sorted(members.items()):
            weights = [size(row.n) for row in rows]
            require(min(weights, default=0) == max(weights, default=0), f"set {s} has two weights")
            if 0 < (cases := sum(1 in row.n for row in rows)) < len(rows):
                options = [Option(x, n.get(1, ZERO), offset) for x, n, offset in rows]
                self.sets.append(Unit(options, weights[0], cases))
        steps = [len(unit.options) * (unit.picks - 1) for unit in self.sets]
        self.steps, self.longest = sum(steps), max(steps, default=0)
        self.units, self.rank = len(self.sets), sum(len(unit.options) - 1 for unit in self.sets)
        count = sum(map(bool, members.values()))
        self.shape = f"{count} matched sets ({self.units} with both outcomes)"

    def unit(self, i: int) -> Unit:
        return self.sets[i]


class Ordinal(Model):
    """σ(a) − σ(b) = σ(a) σ(−b) (1 − exp(b − a)): a unit for each side of a level, and its gap."""

    uses, tag = 4, "ordinal"
    separated = "moves no row towards a threshold of its level but some row away from one"
    dependent = "the rows of some weight the columns and the thresholds"
    related = "moves each of those rows as far as the thresholds of its level"

    def __init__(self, value: Any) -> None:
        levels = whole(fields(value, "problem", f"{self.KEYS} levels")[-1], "levels", MOST_CLASSES)
        super().__init__(value, labels(value, levels - 1), levels, levels - 1)
        self.totals = combined((ONE, row.n) for row in self.rows)
        require(len(self.totals) == levels, "a level has no weight")
        sides = ((row, k) for row in self.rows for level in row.n for k in (level - 1, level))
        self.sides = [(row, k) for row, k in sides if 0 <= k < levels - 1]
        self.units = self.rank = len(self.sides)
        self.spans = tuple({j - 1: -ONE, j: ONE} for j in range(self.columns + 1, self.width))
        self.shape = f"{levels} ordered levels"

    def unit(self, i: int) -> Unit:
        """The threshold k is picked if the row is below it, and otherwise the row is."""
        (x, n, offset), k = self.sides[i]
        threshold = Option({self.columns + k: ONE}, n.get(k, ZERO), is_row=False)
        return Unit([threshold, Option(x, n.get(k + 1, ZERO), offset)], size(n))

    def gaps(self, theta: Vector, bits: int) -> Iterator[tuple[Fraction, Fraction, Vector]]:
        """The term −log(1 − e) of each row between two thresholds has the slope −e / (1 − e)."""
        one = 2**bits
        for k, v in enumerate(self.spans, 1):
            low, high = exp_bounds(max(dot(v, theta), ZERO), bits)  # on e = exp(−gap)
            require(high < one, "the thresholds are not shown to rise")
            slopes = -high * one // (one - high), -(low * one // (one - low))
            yield self.totals[k] * slopes[0] / one, self.totals[k] * slopes[1] / one, v

    def largest(self) -> Fraction:
        return max(super().largest(), ONE)


def problem_of(value: Any) -> Model:
    keys = value if type(value) is dict else {}
    return (Conditional if "sets" in keys else Ordinal if "levels" in keys else Problem)(value)


class Frame:
    """The witness's coordinates u, in which θ = point + basis · u. The steps are the manual's."""

    def __init__(self, problem: Model, witness: Any) -> None:
        """Step 1: u stays among the parameters that the claim is about."""
        point, basis, pairs, bits = fields(witness, "witness", "point basis pairs bits")
        basis = listed(basis, "basis", problem.parameters)
        self.problem = problem
        self.point = vector(point, "point", problem.parameters, hexadecimal)
        self.held, self.centred = problem.constraints(self.point)
        self.dimensions = problem.parameters - len(self.held) - len(self.centred)
        self.basis = [vector(v, "basis", self.dimensions, hexadecimal) for v in basis]
        require(not any(self.basis[j] for j in self.held), "the basis moves a coefficient from 0")
        for group in self.centred:
            require(not sum(self.point.get(j, 0) for j in group), "the point is not centred")
            require(not combined((ONE, self.basis[j]) for j in group), "the basis is not centred")
        self.pairs = defaultdict(set)  # so that no pair counts twice
        for i, a, b in (listed(pair, "a pair", 3) for pair in listed(pairs, "pairs")):
            whole(a, "a pair's first option", whole(b, "a pair's second option", MOST_PRODUCTS) - 1)
            self.pairs[whole(i, "a pair's unit", problem.units - 1)].add((a, b))
        self.places = whole(bits, "bits", 10_000)
        require(self.places, "bits is 0")
        self.bits = bits + bits_in([self.point, *self.basis])
        self.require_room()

    def require_room(self) -> None:
        problem, bits = self.problem, self.places
        series = max(bits // 20, 4)  # for one exponential
        products = sum(series + 1 + len(row.x) for row in problem.rows)
        problem.afford(products * problem.uses + problem.steps, self.bits, "the probabilities")
        limit(problem.longest * (1 + bits // 1_000), "steps for one set", MOST_KEPT // 4)
        used = len({j for row in problem.rows for j in row.x}) * problem.parameters // problem.width
        limit(used * (bits // 1_000 - 2), "long numbers in the gradient", MOST_KEPT)
        products, entries = 0, sum(map(len, self.basis))
        for i, pairs in self.pairs.items():
            options, _, m = problem.unit(i)
            whole(max(b for _, b in pairs), "a pair's second option", len(options) - 1)
            lengths = [sum(len(self.basis[j]) for j in option.f) for option in options]
            each = max(self.dimensions, 1) + (m > 1) * 2 * (m + series)
            products += sum(lengths) + len(pairs) * len(options) * each
            problem.afford(products, self.bits, "the pairs")
            kept = sum(min(length, self.dimensions) for length in lengths)
            limit(kept - entries, "entries in the speeds of one unit", MOST_KEPT)

    def along(self, v: Vector) -> Vector:
        """How v · θ changes with u."""
        return combined((x, self.basis[j]) for j, x in v.items())

    def curvature(self) -> tuple[Fraction, Fraction]:
        """Steps 4 and 5: at most the least curvature, and R, which bounds how fast it fades."""
        problem, R = self.problem, ZERO
        # The Hessian is Σ c v vᵀ over the ridge, the gaps and the pairs of options. Some will do.
        terms = [(l2, v) for j, v in enumerate(self.basis) if (l2 := problem.penalty(j)[0])]
        products, kept = sum(len(v) ** 2 for _, v in terms), 0
        problem.afford(products, self.bits, "the Hessian")
        for i, pairs in self.pairs.items():
            unit = problem.unit(i)
            z, m = unit.scores(self.point), unit.picks
            p = inclusion(z, m, self.places)
            speeds = [self.along(option.f) for option in unit.options]
            for a, b in pairs:
                R = max(R, *(2 * m * size(difference(speed, speeds[a])) for speed in speeds))
                c = unit.weight * p[a] * repulsions(z, m, self.places, p, a)[b]
                terms.append((c, v := difference(speeds[b], speeds[a])))
                products += len(v) ** 2
                problem.afford(products, self.bits, "the Hessian")
                kept += (1 + len(v)) * (1 + (problem.bits + self.bits) // 1_000)
                limit(kept, "entries in the vectors of the pairs", MOST_KEPT)
        in_row = defaultdict(list)
        for term in terms:
            for j in term[1]:
                in_row[j].append(term)
        least = ZERO
        for j in range(self.dimensions):  # one row of the Hessian H at a time
            line = combined((c * v[j], v) for c, v in in_row[j])
            # Gershgorin: no eigenvalue is below each diagonal entry less the rest of its row.
            bound = 2 * line.get(j, ZERO) - size(line)
            least = min(least or bound, bound)
            require(least >= 1, "the curvature is not shown to be at least 1")
        return least or ONE, R

    def radii(self) -> list[Fraction]:
        """Steps 3, 6 and 7: how far each parameter can be from the optimum.

        Let u leave 0 along any ray. At first F falls no faster than ν, and at a distance t its
        curvature is at least exp(−Rt). So if 4νR ≤ 1, F rises from t = 2ν on.
        """
        problem = self.problem
        R = self.curvature()[1]  # it requires a curvature of at least 1
        of_loss: Vector = defaultdict(Fraction)
        error = mass = ZERO
        for unit in map(problem.unit, range(problem.units)):
            p = inclusion(unit.scores(self.point), unit.picks, self.places)
            error, mass = max(error, unit.picks - sum(p, ZERO)), mass + unit.weight * unit.picks**2
            for k, option in enumerate(unit.options):
                add(of_loss, unit.weight * p[k] - option.n, option.f)
        w = [(j, x, problem.penalty(j)) for j, x in self.point.items()]
        gaps = [*problem.gaps(self.point, self.places)]
        gradient = [(ONE, of_loss), (ONE, {j: l2 * x + l1 * x / abs(x) for j, x, (l2, l1) in w})]
        gradient += [(low, v) for low, _, v in gaps]
        # The probabilities' error changes no entry of the gradient by over `gain` times itself.
        largest = problem.largest()
        gain = largest * mass
        stretch = sum(map(size, self.basis))
        nu = size(combined((c, self.along(v)) for c, v in gradient)) + gain * error * stretch
        nu += sum((high - low) * size(self.along(v)) for low, high, v in gaps)
        require(4 * nu * R <= 1, "the point is not shown to be near an optimum")
        kept = sum(map(bool, self.basis)) * (bits_in([{0: nu}]) // 4_000)
        limit(kept, "long numbers among the radii", MOST_KEPT)
        radii = [2 * nu * size(v) for v in self.basis]
        # The l1 term was taken as linear, and the held coefficients as fixed.
        keep_signs = (radii[j] < abs(x) for j, x, (_, l1) in w if l1)
        require(all(keep_signs), "a coefficient's sign is in doubt")
        if self.held:
            drift = gain * (error + largest * sum(radii))  # as far as the radii can move a slope
            stay = (abs(of_loss.get(j, ZERO)) + drift < problem.penalty(j)[1] for j in self.held)
            require(all(stay), "a coefficient is not shown to stay at 0")
        return radii


def optimum(problem: Model, claim: Any, witness: Any) -> list[str]:
    intervals = listed(fields(claim, "claim", "kind intervals")[1], "intervals", problem.parameters)
    ends = [[rational(x, "an interval") for x in listed(v, "an interval", 2)] for v in intervals]
    frame = Frame(problem, witness)
    for j, ((low, high), radius) in enumerate(zip(ends, frame.radii(), strict=True)):
        inside = low + radius <= frame.point.get(j, 0) <= high - radius
        require(inside, f"interval {j} is not shown to hold the optimum")
    among = " among those whose groups sum to 0" if frame.centred else ""
    words = [f"Parameters {[*group]} are a group" for group in frame.centred]
    words += [f"Parameter {j} is from {low} to {high}" for j, (low, high) in enumerate(intervals)]
    return [f"The optimum exists and is unique{among}", *words]


def separation(problem: Model, claim: Any, witness: Any) -> list[str]:
    """Along a direction that lowers one unit's loss and raises none, F falls for ever."""
    require(witness == {}, "there is a witness")
    _, direction, stated = fields(claim, "claim", "kind direction slack")
    d = vector(direction, "direction", problem.parameters, rational)
    problem.require_unpenalised(d)
    slack = Slack(problem, stated, [d], 2 * problem.uses)
    is_strict = False
    for i, sign in problem.signs(d, slack):
        require(sign >= 0, f"the direction favours a wrong class in {problem.noun} {i}")
        is_strict |= sign > 0
    require(is_strict, "the direction separates no row")
    # No rounding of the rows could excuse this.
    require(all(dot(q, d) >= 0 for q in problem.spans), "the direction narrows a gap")
    words = slack.qualified(f"A direction {problem.separated}, so there is no optimum")
    return [*words, f"The direction of separation is {json.dumps(direction)}"]


def dependence(problem: Model, claim: Any, witness: Any) -> list[str]:
    """Along a relation every margin is 0, and so F is level."""
    require(witness == {}, "there is a witness")
    _, relations, stated = fields(claim, "claim", "kind relations slack")
    vectors = [
        vector(v, "relation", problem.width, rational) for v in listed(relations, "relations")
    ]
    slack = Slack(problem, stated, vectors, 1)
    # With more terms than margins and no penalty, there must be one.
    is_wide = problem.rank < problem.width and not any(map(any, problem.penalties))
    require(all(vectors) and (vectors or is_wide), "a relation is missing, or is all zeros")
    for number, v in enumerate(vectors):
        problem.require_unpenalised(v)
        for i, sign in problem.signs(v, slack):
            require(not sign, f"relation {number} fails in {problem.noun} {i}")
        require(not any(dot(q, v) for q in problem.spans), f"relation {number} changes a gap")
    words = slack.qualified(f"In {problem.dependent} are dependent, so no optimum is unique")
    return words + [f"The relation {json.dumps(v)} {problem.related}" for v in relations]


def spread_of(entries: list[Fraction], rows: int) -> Fraction:
    """The upper quartile of a column's distances from its median, among those that are not 0.

    A sentinel cannot swell it, as it would the range, and a rare flag does not make it 0.
    """
    unit = max((x.denominator for x in entries), default=1)  # whole numbers are quicker to sort
    values = [x.numerator * (unit // x.denominator) for x in entries]
    values += [0] * min(rows - len(entries), len(entries) + 1)  # more zeros would change nothing
    median = sorted(values)[(len(values) - 1) // 2] if values else 0
    return Fraction(upper_quartile([abs(x - median) for x in values if x != median]), unit)


def upper_quartile(values: list[Any]) -> Any:
    return sorted(values)[3 * len(values) // 4] if values else 0


def precision(entries: list[Fraction]) -> int | None:
    """The bits of the first of float16, float32 and float64 to fit; none for exact integers."""

    def rounded(x: Fraction, bits: int) -> Fraction:
        unit = Fraction(2) ** (x.numerator.bit_length() - x.denominator.bit_length() + 1 - bits)
        return round(x / unit) * unit

    def printed(x: Fraction, *lengths: int) -> bool:
        """Whether x is a float32 number that was written out in so many digits, and read back."""
        texts = (Fraction(decimal(rounded(x, 24), digits)) for digits in lengths)
        return any(abs(text - x) * 10**13 <= abs(x) for text in texts)

    def are_whole(bits: int) -> bool:
        return all(x.denominator == 1 and abs(x) <= 2**bits for x in entries)

    for bits in (11, 24):
        if all(x == rounded(x, bits) for x in entries):
            return None if are_whole(bits) else bits
    if are_whole(53):
        return None
    is_single = all(printed(x, 20) for x in entries)
    if not is_single and all(printed(x, 6, 7, 8, 9) for x in entries):
        # Nearly any decimal of 7 digits would pass, so only longer ones are evidence.
        is_single = len({str(x) for x in entries if not printed(x, 6, 7)}) >= 20
    return 24 if is_single else 53


class Slack:
    """How far rounding may have moved an entry x: a least amount, or a share of |x| if larger."""

    def __init__(self, problem: Model, stated: Any, vectors: list[Vector], uses: int) -> None:
        parts = [
            vector(v, "slack", problem.columns, rational)
            for v in fields(stated, "slack", "least share")
        ]
        self.least, self.share = parts
        # A sum of fractions can be as long as all their denominators together.
        denominators = {f"{x.denominator:b}" for v in vectors + parts for x in v.values()}
        bits = sum(map(len, denominators)) + bits_in(vectors + parts)
        entries = sum(j % problem.width < problem.columns for v in vectors for j in v)
        problem.afford(len(problem.rows) * uses * (len(vectors) + entries), bits, "the claim")
        rows = [row for row in problem.rows if row.n]
        columns: dict[int, list[Fraction]] = {j: [] for j in sorted(self.least | self.share)}
        for j, x in (entry for row in rows for entry in row.x.items() if entry[0] in columns):
            columns[j].append(x)
        self.words = [self.judged(j, column, len(rows)) for j, column in columns.items()]

    def judged(self, j: int, entries: list[Fraction], rows: int) -> str:
        """A column's slack in words, if it is a sliver of the spread or only the last bits."""
        least, share = self.least.get(j, ZERO), self.share.get(j, ZERO)
        require(min(least, share) >= 0, "a slack is negative")
        spread, sizes = spread_of(entries, rows), [*map(abs, entries)]
        at_largest = share * max(sizes, default=ZERO)
        words = (
            f"column {j}, whose spread is {plain(spread)}, is at most "
            f"{plain(max(least, at_largest))} (least {plain(least)}, share {plain(share)})"
        )
        if max(least, at_largest) <= (sliver := MOST_SLACK * spread):
            return f"The slack of {words}"
        bits = precision(entries)
        last_bits = MOST_ULPS * Fraction(2, 2**bits) if bits else ZERO
        is_small = least <= sliver or least <= last_bits * upper_quartile(sizes)
        is_small &= at_largest <= sliver or share <= last_bits
        require(is_small, f"the slack of {words}, which is too large to be rounding")
        excuse = f"That is over {MOST_SLACK} of the spread, but the entries have only {bits} bits"
        return f"The slack of {words}. {excuse}"

    def doubt(self, x: Vector, v: Vector) -> Fraction:
        """How far rounding may have moved x · v."""
        doubt = ZERO
        for j in v.keys() & self.least.keys() | v.keys() & self.share.keys():
            relative = self.share.get(j, ZERO) * abs(x.get(j, ZERO))
            doubt += abs(v[j]) * max(self.least.get(j, ZERO), relative)
        return doubt

    def qualified(self, claim: str) -> list[str]:
        words = (
            "Each margin or relation, taken alone, lets an entry x be off by max(least, share |x|)"
        )
        return [f"UP TO ROUNDING: {claim}", words, *self.words] if self.words else [claim]


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Refusal(f"the key {reprlib.repr(key)} comes twice, so readers could disagree")
    return value


def parsed(text: str | bytes) -> Any:
    """The JSON of a file whose numbers, written out in full, would not dwarf the file."""
    limit(len(text), "bytes", MOST_BYTES)
    try:
        text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
        proof = json.loads(text, object_pairs_hook=without_repeats)
        text = json.dumps(proof, separators=(",", ":"))  # with no escapes to hide an exponent
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the file is cut, or is not JSON: {error}") from None
    exponents = sum(int(match[1]) for match in re.finditer(r'[eEp][+-]?(\d{1,4})"', text))
    limit(exponents, "as the sum of the exponents", 1_000_000 + 64 * len(text))
    return proof


def check(text: str | bytes) -> str:
    """The claim in words, if the text of a file proves it. Else it raises ``Refusal``."""
    proof = parsed(text)
    require(type(proof) is dict and proof.get("format") == "reflr-proof", "it is not a proof file")
    is_known = reprlib.repr(proof.get("version")) in ("1", "2", "3")
    require(is_known, "this checker reads only versions 1 to 3")
    _, version, data, claim, witness = fields(
        proof, "the file", "format version problem claim witness"
    )
    kinds = {"optimum": optimum, "separation": separation, "dependence": dependence}
    require(type(claim) is dict and claim.get("kind") in [*kinds], "the claim is of no known kind")
    problem = problem_of(data)
    require(version == problem.version, f"such a problem belongs to version {problem.version}")
    words = ".\n  ".join(kinds[claim["kind"]](problem, claim, witness))
    shape = f"{len(problem.rows)} by {problem.columns}, in {problem.shape}"
    by_kind = zip(*problem.penalties, strict=True)
    l2, l1 = (", ".join(plain(x, 15, ROUND_HALF_EVEN) for x in each) for each in by_kind)
    return (
        f"Proved. {words}.\nPenalties: l2 = {l2} and l1 = {l1}.\n"
        f"Data: {shape}, with the SHA-256 {problem.hash()}"
    )


def main(arguments: list[str]) -> int:
    try:
        require(len(arguments) == 1, "give the name of one proof file")
        with open(arguments[0], "rb") as file:
            print(check(file.read(MOST_BYTES + 1)))
        return 0
    except (Refusal, OSError) as error:
        cause = str(error)
    except MemoryError:
        cause = "there is too little memory for this file"
    print(f"Refused: {cause}.", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
