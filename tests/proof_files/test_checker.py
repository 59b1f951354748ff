"""The checker accepts only what is true. The samples are files of every version."""

import ast
import hashlib
import json
import shutil
import struct
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from functools import partial, reduce
from itertools import product
from operator import getitem
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reflr import checker
from tests.proof_files.truth import Data, array, is_true, number, optimum_near, reals

FOLDER = Path(__file__).with_name("samples")
SAMPLES = sorted(path.stem for path in FOLDER.glob("*.json"))
OPTIMA = ["grouped", "elastic-net", "classes", "classes-lasso", "ridge-no-intercept"]
NO_SLACK = {"least": {}, "share": {}}
GONE = object()


def sample(name, **edits):
    """A sample, with the values at some paths replaced: ``problem__y__0=1``."""
    proof = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    for path, value in edits.items():
        put(proof, path.split("__"), value)
    return proof


def put(proof, path, value):
    def inside(parent, key):
        return int(key) if isinstance(parent, list) else key

    parent = reduce(lambda parent, key: parent[inside(parent, key)], path[:-1], proof)
    if value is GONE:
        del parent[inside(parent, path[-1])]
    else:
        parent[inside(parent, path[-1])] = value


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


def verdict(proof):
    try:
        return checker.check(proof if isinstance(proof, str | bytes) else json.dumps(proof))
    except checker.Refusal as refusal:
        return f"Refused: {refusal}"


def hexadecimal(value):
    return f"{round(Fraction(value) * 2**200):#x}p-200"


def small(X, y, claim, witness=None, **options):
    problem = {"X": [[*map(hexadecimal, row)] for row in X], "y": y, "columns": len(X[0])}
    problem |= {"classes": 2, "multinomial": False, "intercept": False, "trials": [1] * len(y)}
    problem |= {"weights": ["0x1p0"] * len(y), "offset": ["0x0p0"] * len(y)}
    problem |= {"l2": "0x0p0", "l1": "0x0p0"} | options
    head = {"format": "reflr-proof", "version": 1}
    return head | {"problem": problem, "claim": claim, "witness": witness or {}}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_stored_sample_is_accepted_and_true(name):
    assert verdict(sample(name)).startswith("Proved. ")
    assert is_true(sample(name))


def test_the_words_say_what_was_proved():
    said = {name: verdict(sample(name)) for name in SAMPLES}
    assert (
        "is unique.\n  Parameter 0 is from 0.09776195893 to 0.09776195895." in said["elastic-net"]
    )
    assert "\nData: 9 by 3, in 2 classes" in said["elastic-net"]
    assert "sum to 0.\n  Parameters [2, 5, 8] are a group.\n  Parameter 0" in said["classes-lasso"]
    assert "group" not in said["ridge-no-intercept"]
    assert 'no optimum.\n  The direction of separation is ["0", "1", "0"].' in said["separation"]
    assert 'unique.\n  The relation ["-1", "2", "1", "-1"]' in said["dependence"]
    assert [name for name in SAMPLES if "ROUNDING" in said[name]] == ["rounded-dependence"]
    for key in NO_SLACK:
        rounded = sample("dependence", **{f"claim__slack__{key}": {"1": "3e-99"}})
        assert "UP TO ROUNDING" in verdict(rounded)
        assert f"{key} 3e-99" in verdict(rounded)


def test_the_penalties_and_the_slack_are_printed_as_plain_numbers():
    assert "\nPenalties: l2 = 0.25 and l1 = 1.5.\n" in verdict(sample("elastic-net"))
    assert "\nPenalties: l2 = 0 and l1 = 0.\n" in verdict(sample("separation"))
    assert "l2 = 1e-9 and" in verdict(at_zero(basis="0x1p2", l2=(1e-9).hex()))
    slack = {"least": {"1": "0.00000000000000000000501e20"}, "share": {"1": "7/8010"}}
    said = verdict(related([[1, 2], [-400, -800]], [["2", "-1"]], slack))
    assert "column 1, whose spread is 810, is at most 0.7 (least 0.51, share 0.00088)." in said


def test_the_hash_is_as_the_manual_says():
    claim = {"kind": "separation", "direction": ["1", "0", "0"], "slack": NO_SLACK}
    options = {"trials": [1, 3], "weights": ["0x1p0", "0x1p-1"], "offset": ["0x0p0", "0x1ap0"]}
    proof = small([[-3.875, 0], [2, 16]], [0, 3], claim, intercept=True, **options)
    lines = "2 3 2 0||0:-1f/8 2:1/1|0:1/1||0:2/1 1:10/1 2:1/1|1:3/2|0:1a/1".replace("|", "\n")
    assert verdict(proof).endswith(hashlib.sha256(lines.encode()).hexdigest())
    lines = "3 4 2 0|0:1/4 1:3/2|".replace("|", "\n")
    problem = checker.problem_of(sample("elastic-net")["problem"])
    del problem.vectors[1:]
    assert problem.hash() == hashlib.sha256(lines.strip().encode()).hexdigest()


@given(
    st.lists(st.tuples(st.fractions(0, 80, max_denominator=10**9), st.integers(1, 90)), min_size=6)
)
@example([(Fraction(0), 1), (Fraction(40), 40)])
def test_the_exponential_lies_between_its_bounds(cases):
    for t, bits in cases:
        low, high = checker.exp_bounds(t, bits)
        with mp.workdps(80):
            assert low <= mp.exp(-reals(t)) * 2**bits <= high
        assert bits < 20 or high - low < 500


def test_the_exponential_lies_between_its_bounds_at_every_coarse_precision():
    """Here one rounding in the wrong direction shows."""
    with mp.workdps(30):
        for bits, k in product(range(1, 10), range(400)):
            low, high = checker.exp_bounds(Fraction(k, 97), bits)
            assert low <= mp.exp(-mp.mpf(k) / 97) * 2**bits <= high


def test_the_exponential_takes_the_steps_that_its_argument_needs():
    """By hand, in sixteenths. For t = 0 the upper sum is 16 + 2, whose square is 21. For t = 1 the
    sums at a quarter are 16 + 4 and 16 + 5 + 2, which squared twice are 39 and 73."""
    assert checker.exp_bounds(Fraction(0), 4) == (256 // 21, 16)
    assert checker.exp_bounds(Fraction(1), 4) == (256 // 73, 256 // 39 + 1)


def frame_of(proof):
    return checker.Frame(checker.problem_of(proof["problem"]), proof["witness"])


def probabilities_of(frame):
    units = map(frame.problem.unit, range(frame.problem.units))
    return np.array([checker.inclusion(u.scores(frame.point), 1, frame.places) for u in units])


def by_the_manual(proof, p):
    """ν, R, the least Gershgorin bound, the radii and the steepest held slope, given ``p``."""
    data, witness = Data(proof["problem"]), proof["witness"]
    point = array(witness["point"], len(witness["basis"]))
    held = (point == 0) & data.penalised & bool(data.l1)
    dimensions = len(point) - held.sum() - len(data.groups)
    T = np.array([array(row, dimensions) for row in witness["basis"]])
    error = (1 - p.sum(axis=1)).max()
    largest = abs(data.A[data.n.sum(axis=1) > 0]).max()
    gain = largest * data.n.sum()
    h = data.loss_gradient(p, numbers=np.array)
    g = h + data.penalised * (data.l2 * point + data.l1 * np.sign(point))
    nu = abs(g @ T).sum() + gain * error * abs(T).sum()
    H = data.l2 * T[data.penalised].T @ T[data.penalised]
    R = 0
    for i, a, b in witness["pairs"]:
        gaps = (data.f[i] - data.f[i, a]) @ T
        H = H + data.n[i].sum() * p[i, a] * p[i, b] * np.outer(gaps[b], gaps[b])
        R = max(R, 2 * abs(gaps).sum(axis=1).max())
    radii = 2 * nu * abs(T).sum(axis=1)
    steepest = abs(h[held]).max(initial=0) + gain * (error + largest * radii.sum())
    return nu, R, (2 * H.diagonal() - abs(H).sum(axis=1)).min(), radii, steepest


@pytest.mark.parametrize("name", OPTIMA)
def test_the_bounds_are_those_of_the_manual(name):
    proof = sample(name, witness__bits=40)
    frame = frame_of(proof)
    p = probabilities_of(frame)
    with mp.workdps(40):
        point = array(proof["witness"]["point"], len(frame.basis))
        short = Data(proof["problem"]).probabilities(reals(point)) - reals(p)
    assert 0 <= short.min() <= short.max() < 1e-9
    _, R, least, radii, _ = by_the_manual(proof, p)
    assert frame.curvature() == (least, R)
    assert frame.radii() == list(radii)


@pytest.mark.parametrize("name", OPTIMA)
def test_each_condition_is_required_just_where_the_manual_says(name):
    """As the basis shrinks, or the bits or the point get worse, each condition fails in turn."""
    proofs = [sample(name, witness__bits=bits) for bits in range(8, 32)]
    for k in range(40, 56):
        proofs.append(proof := sample(name))
        for row in proof["witness"]["basis"]:
            row.update(
                {
                    j: f"{int(number(x) * 2**300) * k:#x}p-{300 + 7 - k // 48}"
                    for j, x in row.items()
                }
            )
    for proof in proofs:
        frame = frame_of(proof)
        nu, R, least, radii, steepest = by_the_manual(proof, probabilities_of(frame))
        l1 = frame.problem.penalty(0)[1]
        keeps_signs = all(
            radii[j] < abs(x) for j, x in frame.point.items() if frame.problem.penalty(j)[1]
        )
        holds = least >= 1 and 4 * nu * R <= 1 and (not l1 or (keeps_signs and steepest < l1))
        proof["claim"]["intervals"] = [["-99", "99"]] * len(radii)
        assert verdict(proof).startswith("Proved") == holds


def at_zero(basis="0x1p1", point="0x0p0", ends=("-9", "9"), pairs=([0, 0, 1],), **options):
    """Two rows with x = 1 and opposite labels. At 0 each has the curvature 1/4."""
    witness = {"point": [point], "basis": [[basis] if basis else []], "pairs": pairs, "bits": 60}
    return small([[1], [1]], [0, 1], {"kind": "optimum", "intervals": [ends]}, witness, **options)


@pytest.mark.parametrize(
    ("proof", "is_accepted"),
    [
        (at_zero(basis=hexadecimal(2.001), ends=("-1e-15", "1e-15")), True),
        (at_zero(basis=hexadecimal(1.999)), False),
        (at_zero(basis=hexadecimal(1.999), pairs=[[0, 0, 1]] * 2), False),
        (at_zero(basis=hexadecimal(1.999), pairs=[[0, 0, 1], [1, 0, 1]]), True),
        (at_zero(basis="0x1p2", point=hexadecimal(0.0150)), True),  # 4νR is 64 times the point
        (at_zero(basis="0x1p2", point=hexadecimal(0.0158)), False),
        (at_zero(basis="0x1p2", point="0x1p-10", ends=("-0.0147", "0.0167")), True),
        (at_zero(basis="0x1p2", point="0x1p-10", ends=("-0.0146", "0.0167")), False),
        (at_zero(basis="0x1p2", point="0x1p-10", ends=("-0.0147", "0.0166")), False),
        (at_zero(basis=None, pairs=[], l1="0x1p-49"), True),
        (at_zero(basis=None, pairs=[], l1="0x1p0", weights=["0x1p0", "0x2.ffp0"]), True),
        (at_zero(basis=None, pairs=[], l1="0x1p0", weights=["0x1p0", "0x3p0"]), False),
        (at_zero(basis=None, pairs=[], l1="0x1p0", weights=["0x3.01p0", "0x1p0"]), False),
        (at_zero(basis="0x1p2", point="0x1p-20", l1="0x1p-20"), False),
        (at_zero(basis="0x1p2", point="-0x1p-20", l1="0x1p-20"), False),
    ],
)
def test_the_edges_of_a_problem_that_can_be_done_by_hand(proof, is_accepted):
    assert verdict(proof).startswith("Proved") == is_accepted


@pytest.mark.parametrize("bits", [4, 6, 8, 60])
@pytest.mark.parametrize("X", [[[0, 2.01], [0, 0]], [[2.01, 0], [0, 0]]])
def test_one_slope_just_past_the_strength_is_never_held_at_zero(X, bits):
    witness = {"point": {}, "basis": [{}, {}], "pairs": [], "bits": bits}
    claim = {"kind": "optimum", "intervals": [["0", "0"]] * 2}
    assert "stay at 0" in verdict(small(X, [0, 1], claim, witness, l1="0x1p0"))


def related(X, relations, slack=NO_SLACK, **options):
    claim = {"kind": "dependence", "relations": relations, "slack": NO_SLACK | slack}
    return small(X, [0, 1, 0][: len(X)], claim, **options)


def directed(X, y, direction, slack=NO_SLACK, **options):
    claim = {"kind": "separation", "direction": direction, "slack": NO_SLACK | slack}
    return small(X, y, claim, **options)


@pytest.mark.parametrize(
    ("proof", "is_accepted"),
    [
        (related([[1, 2], [-4000, -8001]], [["4", "-2"]], {"least": {"1": "1"}}), True),
        (related([[1, 2], [-4000, -8001]], [["4", "-2"]], {"least": {"1": "0.99"}}), False),
        (related([[1, 2], [-4000, -7999]], [["4", "-2"]], {"least": {"1": "0.99"}}), False),
        (related([[1, 2], [-4000, -8001]], [["4", "-2"]], {"share": {"0": "1/8000"}}), True),
        (related([[1, 2], [-4000, -8001]], [["4", "-2"]], {"share": {"0": "1/8001"}}), False),
        (
            related(
                [[1, 0], [999, 0]], [["1", "0"]], {"least": {"0": "1"}}, weights=["0x1p0", "0x0p0"]
            ),
            False,
        ),
        (related([[1, 2], [3, 7]], [["2", "-1"]], weights=["0x1p0", "0x0p0"]), True),
        (related([[1, 2], [3, 6]], [["2", "-1"], ["1", "1"]]), False),
        (related([[1, 2], [3, 6]], [["2", "-1"], ["0", "0"]]), False),
        (related([[1, 2], [3, 7]], []), False),
        (related([[1, 2], [3, 7]], [], intercept=True), True),
        (related([[1, 2], [3, 7]], [], weights=["0x1p0", "0x0p0"]), True),
        (directed([[-1], [0], [0]], [0, 0, 1], ["1"]), True),
        (directed([[-1], [0], [0]], [0, 0, 1], ["-1"]), False),
        (directed([[0], [0]], [0, 1], ["1"]), False),
        (directed([[1], [1]], [1, 1], ["1"], trials=[1, 2]), False),
        (directed([[1], [1]], [1, 0], ["1"], trials=[1, 0]), True),
        (directed([[1], [1001]], [0, 1], ["1"], {"least": ["1"]}), True),
        (directed([[1, 0], [1001, 1001]], [0, 1], ["1", "-1"], {"least": ["1", "0"]}), False),
        (directed([[1], [1]], [0, 1], ["1", "1", "0"], multinomial=True, classes=3), True),
        (directed([[1], [1]], [0, 1], ["1", "1", "2"], multinomial=True, classes=3), False),
    ],
)
def test_the_edges_of_a_relation_and_a_direction(proof, is_accepted):
    assert verdict(proof).startswith("Proved") == is_accepted


DRAWS = np.random.default_rng(0).standard_normal(60)
YEARS = 2000.0 + np.arange(60) % 21


@pytest.mark.parametrize("key", NO_SLACK)
@pytest.mark.parametrize(
    "x",
    [YEARS, YEARS + 1.7e9, 1e6 + DRAWS, 1e7 + DRAWS.round(2), np.float32(1e4 + DRAWS), DRAWS + 500],
    ids=["years", "seconds", "shifted", "cents", "float32", "heights"],
)
def test_a_slack_as_wide_as_the_spread_proves_nothing(x, key):
    x = [*map(Fraction, x.tolist())]
    middle, width = (max(x) + min(x)) / 2, (max(x) - min(x)) / 2
    slack = NO_SLACK | {key: [str(width if key == "least" else width / min(x))]}
    constant = {"kind": "dependence", "relations": [["1", str(-middle)]], "slack": slack}
    tied = {"kind": "separation", "direction": ["1", str(-middle)], "slack": slack}
    for claim, more in ((constant, []), (tied, [9 * middle])):  # nor with a sentinel
        rows = [[entry] for entry in x + more]
        proof = small(
            rows, [i % 3 // 2 for i in range(60)] + [1] * len(more), claim, intercept=True
        )
        assert "too large to be rounding" in verdict(proof)


@pytest.mark.parametrize(
    ("x", "key", "most"),
    [
        ([1, 2, 3, 4, 5, 6, 9, 12, 9999], "least", Fraction(7, 1000)),
        ([0] * 20 + [3], "least", Fraction(3, 1000)),
        ([0, 0, 0, 8, 8, 8, 8, 9], "share", Fraction(8, 9000)),
        ([0.3, 0.1 + 0.2], "share", Fraction(9, 2**52)),
        ([0.1, 0.1], "least", Fraction(9, 2**52) * Fraction(0.1)),
        (np.float32([0.1, 0.1]).tolist(), "share", Fraction(9, 2**23)),
        (np.float16([0.1, 0.1]).tolist(), "share", Fraction(9, 2**10)),
        ([float(f"{x:.14g}") for x in np.float32([0.1, 0.1])], "share", Fraction(9, 2**23)),
        (np.float32(100 + DRAWS / 999).astype(str).astype(float), "share", Fraction(9, 2**23)),
        ([2048, 2048], "share", 0),
        ([2**24 - 1] * 2, "share", 0),
        ([2**53 - 1] * 2, "least", 0),
    ],
)
def test_a_slack_is_a_sliver_of_the_spread_or_the_last_bits(x, key, most):
    for slack, is_accepted in ((most, True), (most + Fraction(1, 10**40), False)):
        claim = {"kind": "dependence", "relations": [["1", "-1"]]}
        claim["slack"] = NO_SLACK | {key: {"0": str(slack)}}
        proof = small([[entry, entry] for entry in x], [0] * len(x), claim)
        assert verdict(proof).startswith("Proved") == is_accepted


def test_a_slack_that_only_the_last_bits_excuse_says_so():
    said = verdict(related([[100.5, 201]] * 2, [["2", "-1"]], {"share": {"0": "0.0079"}}))
    assert "0.0079). That is over 1/1000 of the spread, but the entries have only 11 bits" in said


@st.composite
def forgeries(draw, name):
    """A sample with any one number changed: a little or a lot, and so that it is well formed."""
    proof = sample(name)
    values = {path: reduce(getitem, path, proof) for path in paths(proof)}
    part = draw(st.sampled_from([key for key in ("problem", "claim", "witness") if proof[key]]))
    places = [path for path, value in values.items() if type(value) in (int, str)]
    path = draw(
        st.sampled_from([path for path in places if path[0] == part and "kind" not in path])
    )
    if type(old := values[path]) is int:
        put(proof, path, old + draw(st.sampled_from([-80, -2, -1, 1, 2])))
        return proof
    change = draw(st.sampled_from([-1, 1])) * Fraction(1, 2) ** draw(st.integers(-2, 50))
    new = draw(st.sampled_from([number(old) + change, number(old) * (1 + change), -number(old), 0]))
    put(proof, path, hexadecimal(new) if "x" in old else str(new))
    return proof


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_whatever_forgery_is_accepted_is_true(name, data):
    proof = data.draw(forgeries(name))
    if verdict(proof).startswith("Proved"):
        assert is_true(proof)


@pytest.mark.parametrize("name", OPTIMA)
def test_the_oracle_tells_a_false_interval_and_the_radii_hold_the_optimum(name):
    proof = sample(name)
    frame = frame_of(proof)
    point = array(proof["witness"]["point"], len(frame.basis))
    assert (abs(optimum_near(Data(proof["problem"]), point) - point) <= frame.radii()).all()
    low, high = map(Fraction, proof["claim"]["intervals"][0])
    proof["claim"]["intervals"][0] = [str(high), str(2 * high - low)]
    assert not is_true(proof)
    assert "interval 0 is not shown" in verdict(proof)


ODD = [[f"1/{3**8000 + 4 * m + k}" for k in range(4)] for m in range(9)]
FAULTS = [
    ("grouped", {"format": "reflr-vectors"}, "not a proof file"),
    ("grouped", {"version": 4}, "only versions 1 to 3"),
    ("grouped", {"version": 2}, "belongs to version 1"),
    ("grouped", {"version": True}, "only versions 1 to 3"),
    ("grouped", {"witness": GONE}, "the file needs just"),
    ("grouped", {"problem__weight": []}, "problem needs just"),
    ("grouped", {"claim__kind": ["optimum"]}, "no known kind"),
    ("grouped", {"claim": "optimum"}, "no known kind"),
    ("grouped", {"problem__intercept": 1}, "not a boolean"),
    ("grouped", {"problem__intercept": 1, "problem__multinomial": 0}, "not a boolean"),
    ("grouped", {"problem__classes": 3}, "classes is not an integer"),
    ("classes", {"problem__classes": 1001}, "classes is not an integer"),
    ("grouped", {"problem__classes": 1}, "empty"),
    ("grouped", {"problem__columns": 0, "problem__intercept": False}, "empty"),
    ("grouped", {"problem__X": []}, "empty"),
    ("grouped", {"problem__X": "0x1p0"}, "X is not a list"),
    ("grouped", {"problem__y__8": GONE}, "has 8 entries, not 9"),
    ("grouped", {"problem__y__0": 3}, "y 0 is not"),
    ("grouped", {"problem__y__0": -1}, "y 0 is not"),
    ("grouped", {"problem__y__0": True}, "y 0 is not"),
    ("classes", {"problem__y__2": 3}, "y 2 is not"),
    ("classes", {"problem__trials__0": 2}, "no groups or offsets"),
    ("classes", {"problem__offset__0": "0x1p0"}, "no groups or offsets"),
    ("grouped", {"problem__weights__4": "-0x1p-999"}, "weight 4 is negative"),
    ("grouped", {"problem__l2": "-0x1p-999"}, "penalty is negative"),
    ("elastic-net", {"problem__l1": "-0x1p-999"}, "penalty is negative"),
    ("grouped", {"problem__X__1__0": "0x1p999999999"}, "row 1 of X holds '0x1p999999999'"),
    ("grouped", {"problem__X__1__0": "nan"}, "malformed"),
    ("grouped", {"problem__X__1__0": 0.5}, "malformed"),
    ("elastic-net", {"problem__X__1__3": "0x1p0"}, "a place in row 1 of X"),
    ("elastic-net", {"problem__X__1__02": "0x1p0"}, "malformed"),
    ("grouped", {"claim__intervals__0__1": "1e999999999"}, "too large"),
    ("grouped", {"claim__intervals__0__1": "9" * 4001}, "too long"),
    ("grouped", {"claim__intervals__0__1": "1/0"}, "malformed"),
    ("grouped", {"claim__intervals__0__1": "٣"}, "malformed"),
    ("grouped", {"claim__intervals__2": GONE}, "intervals has 2 entries"),
    ("grouped", {"witness__bits": 10_001}, "bits is not"),
    ("grouped", {"witness__basis__0__3": "0x1p0"}, "a place in basis"),
    ("grouped", {"witness__pairs__0": [9, 0, 1]}, "a pair's unit"),
    ("grouped", {"witness__pairs__0": [0, 1, 1]}, "a pair's first option"),
    ("grouped", {"witness__pairs__0": [0, 1, 0]}, "a pair's first option"),
    ("grouped", {"witness__pairs__0": [0, 0, 2]}, "a pair's second"),
    ("grouped", {"witness__bits": 0}, "bits is 0"),
    ("grouped", {"problem__X__1__0": "0x1p-1300"}, "1,200 bits"),
    ("grouped", {"witness__pairs__0": GONE}, "curvature"),
    ("elastic-net", {"witness__basis__1": {"0": "0x1p-999"}}, "moves a coefficient from 0"),
    ("classes", {"witness__point__0": "0x1p0"}, "point is not centred"),
    ("classes-lasso", {"witness__point__2": GONE}, "point is not centred"),
    ("classes", {"witness__basis__5": {}}, "basis is not centred"),
    ("separation", {"problem__l2": "0x1p-999"}, "a penalty"),
    ("dependence", {"problem__l1": "0x1p-999"}, "a penalty"),
    ("separation", {"problem__l1": "0x1p-999"}, "a penalty"),
    ("dependence", {"problem__l2": "0x1p-999"}, "a penalty"),
    ("dependence", {"witness": None}, "witness"),
    ("separation", {"witness": None}, "witness"),
    ("dependence", {"claim__slack__share": {"0": "0.0101"}}, "too large to be rounding"),
    ("dependence", {"claim__slack__least": {"0": "0.1301"}}, "too large to be rounding"),
    ("dependence", {"claim__slack__least": {"0": "-1"}}, "slack is negative"),
    ("dependence", {"claim__slack__share": {"0": "-1"}}, "slack is negative"),
    ("dependence", {"claim__slack__least": {"3": "1"}}, "a place in slack"),
    ("dependence", {"claim__relations": ODD}, "products for the claim"),
]


@pytest.mark.parametrize(("name", "edits", "words"), FAULTS)
def test_a_fault_is_refused_by_name(name, edits, words):
    said = verdict(sample(name, **edits))
    assert said.startswith("Refused")
    assert words in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "cut"),
        ("{}".encode("utf-16"), "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"9" * 100_000, "not JSON"),
        (b"[]", "not a proof file"),
        (b'{"version": 1, "version": 1}', "'version' comes twice"),
        (b'{"claim": [{"0": "1", "\\u0030": "2"}]}', "'0' comes twice"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_a_broken_file_is_refused_by_name(text, words):
    assert words in verdict(text)


def with_many_probabilities(rows):
    """A row takes 110 // 20 + 1 + 2 products for each of 1,000 classes."""
    proof = blank(rows, 2, {"bits": 110}, multinomial=True, classes=1000)
    proof["problem"]["X"] = [["0x1p0"] * 2] * rows
    return proof


def with_a_long_claim(kind, rows):
    """A row takes 10,000 products. The slack is refused at the next step, before any is made."""
    vectors = (
        {"direction": ["1"] * 2_499} if kind == "separation" else {"relations": [["1"] * 2_499] * 4}
    )
    claim = {"kind": kind, "slack": NO_SLACK | {"least": {"0": "-1"}}} | vectors
    return blank(rows, 2_499, claim=claim)


@pytest.mark.parametrize(
    ("proof_of", "rows", "stage", "next_fault"),
    [
        (with_many_probabilities, 3_750, "the probabilities", "curvature"),
        (partial(with_a_long_claim, "separation"), 3_000, "the claim", "slack is negative"),
        (partial(with_a_long_claim, "dependence"), 3_000, "the claim", "slack is negative"),
    ],
    ids=["optimum", "separation", "dependence"],
)
def test_a_stage_is_refused_before_it_would_pass_the_limit(proof_of, rows, stage, next_fault):
    assert next_fault in verdict(proof_of(rows))
    assert f"over 30,000,000 products for {stage}" in verdict(proof_of(rows + 1))


def test_many_pairs_a_large_hessian_and_a_long_file_are_refused_at_once():
    dense = {str(j): "0x1p0" for j in range(400)}
    witness = {"point": {}, "basis": [dense] * 400, "pairs": [], "bits": 9}
    claim = {"kind": "optimum", "intervals": [["0", "0"]] * 400}
    proof = small([[0] * 400], [0], claim, witness, l2="0x1p0")
    assert "products for the Hessian" in verdict(proof)
    witness |= {"basis": [{}] * 1000, "pairs": [[0, 0, k] for k in range(1, 40)]}
    claim["intervals"] = [["0", "0"]] * 1000
    proof = small([[1]], [0], claim, witness, multinomial=True, classes=1000)
    assert "products for the pairs" in verdict(proof)
    assert "past a limit: over 134,217,728 bytes" in verdict(bytes(2**27 + 1))


def test_no_depth_of_nesting_gives_a_traceback():
    text = json.dumps(sample("grouped", problem__l2="here"))
    for depth in range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()):
        assert verdict(text.replace('"here"', "[" * depth + "]" * depth)).startswith("Refused")


def blank(rows, columns, witness=None, claim=None, **options):
    """Rows of zeros, which take few bytes however many columns and classes there are."""
    count = columns * options.get("classes", 1)
    if not claim:
        claim = {"kind": "optimum", "intervals": [["0", "0"]] * count}
        witness = {"point": {}, "basis": [{}] * count, "pairs": [], "bits": 1} | (witness or {})
    proof = small([[]] * rows, [0] * rows, claim, witness, columns=columns, **options)
    proof["problem"]["X"] = [{}] * rows
    return proof


def swelling_files():
    """Each is small, and asks for far more numbers, or far longer ones, than it holds."""
    many = {"multinomial": True, "classes": 1000}
    vast = {"kind": "dependence", "relations": [["1e9999"] * 20_000], "slack": NO_SLACK}
    yield "exponents", blank(1, 20_000, claim=vast)
    yield "exponents", json.dumps(blank(1, 20_000, claim=vast)).replace("e9", "\\u00659")
    yield "exponents", blank(1, 9_000, {"point": ["0x1p9999"] * 9_000})
    yield "exponents", sample("grouped", problem__X=[["0x1p-9999"] * 2] * 9_000)
    yield "products for the probabilities", blank(7_000, 1, **many)
    yield "curvature", blank(5_000, 1, l2="0x1p0", **many)
    one_long_row = {"basis": [["0x1p0"] * 5_000] + [{}] * 4_999}
    yield "curvature", blank(1, 5_000, one_long_row, l2="0x1p0")
    proof = blank(1_400, 5_000, one_long_row | {"pairs": [[i, 0, 1] for i in range(1_400)]})
    proof["problem"]["X"] = [{"0": "0x1p0"}] * 1_400
    yield "products for the Hessian", proof
    proof = blank(1, 2_000, {"bits": 9_900}, multinomial=True, classes=90)
    proof["problem"]["X"] = [["0x1p0"] * 2_000]
    yield "in the gradient", proof
    sparse = {"kind": "separation", "direction": {}, "slack": NO_SLACK}
    yield "separates no row", blank(1, 30_000_000, claim=sparse, **many)


def test_a_small_file_takes_little_memory():
    for words, proof in swelling_files():
        text = proof if isinstance(proof, str) else json.dumps(proof)
        tracemalloc.start()
        said = verdict(text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert words in said
        assert peak < 100 * len(text) + 2**20


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 12) | st.floats() | st.text("01x.p-e/"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("01", max_size=2), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_no_file_gives_a_traceback(name, data):
    proof = sample(name)
    put(proof, data.draw(st.sampled_from([*paths(proof)][1:])), data.draw(JSON | st.just(GONE)))
    text = json.dumps(proof)
    assert verdict(text).startswith(("Proved", "Refused"))
    assert verdict(text[: data.draw(st.integers(0, len(text) - 1))]).startswith("Refused")


def test_the_command_has_an_exit_status(tmp_path, capsys):
    (tmp_path / "cut.json").write_text("{")
    assert checker.main([str(FOLDER / "grouped.json")]) == 0
    assert capsys.readouterr().out.startswith("Proved")
    for arguments in (
        [],
        [str(tmp_path)],
        [str(tmp_path / "cut.json")],
        [str(FOLDER / "grouped.json"), "x"],
    ):
        assert checker.main(arguments) == 1
        assert capsys.readouterr().err.startswith("Refused")


def test_it_runs_alone_and_has_no_float(tmp_path):
    shutil.copy(checker.__file__, tmp_path)
    command = [sys.executable, "-I", "-S", "checker.py", FOLDER / "classes.json"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.startswith(b"Proved")
    for node in ast.walk(ast.parse(Path(checker.__file__).read_text(encoding="utf-8"))):
        assert not isinstance(getattr(node, "value", None), float)
        assert getattr(node, "id", None) != "float"
    assert {type(radius) for radius in frame_of(sample("classes-lasso")).radii()} == {Fraction}


def written_singles(count, digits):
    """Numbers of float32 that were printed in so many digits, and that no shorter text gives."""
    singles = (1 + (k * 0.6180339887) % 1 for k in range(1, 200))
    texts = (f"{struct.unpack('f', struct.pack('f', x))[0]:.{digits}g}" for x in singles)
    return [Fraction(float(text)) for text in texts if len(text) == digits + 1][:count]


@pytest.mark.parametrize(
    ("entries", "bits"),
    [
        ([1 + Fraction(1, 2**10)], 11),
        ([1 + Fraction(1, 2**11)], 24),
        ([Fraction(2**23 + 1, 2**23)], 24),
        ([Fraction(2**24 + 1, 2**24)], 53),
        ([Fraction(2**25 + 1, 2**25)], 53),
        ([Fraction(1), Fraction(1, 2)], 11),
        ([Fraction(-(2**60))], 11),
        ([Fraction(2**30 + 1)], None),
        (written_singles(60, 9), 24),
        (written_singles(15, 9), 53),
        (written_singles(60, 7), 53),
        (written_singles(60, 6), 53),
    ],
)
def test_a_column_counts_as_coarse_only_on_evidence(entries, bits):
    assert checker.precision(entries) == bits
