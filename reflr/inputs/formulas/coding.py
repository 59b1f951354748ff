"""A term's columns: each factor is coded, and the codings are multiplied row by row.

formulaic decides which factors give up a column, and gives the tables of contrasts. It sees only
stand-ins for the factors, since it would build the columns one at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.parser import types
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.cast import as_columns
from scipy import sparse

from reflr.inputs.formulas.design import Level
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats

Part = tuple[tuple[int, bool], ...]
"""The factors of one product by their numbers, each with whether it gives up a column."""

Coding = tuple[list[str], Matrix]
"""The names of some columns, and those columns."""


@dataclass(frozen=True)
class Categories:
    """A factor, as the position of each row's level."""

    name: str
    codes: Indices
    levels: tuple[Level, ...]
    given: Any

    spans_intercept = True

    def coding(self, is_reduced: bool, is_sparse: bool) -> Coding:
        contrasts = self.given() if isinstance(self.given, type) else self.given
        if contrasts is None:
            contrasts, table = TreatmentContrasts(), _indicators(len(self.levels), is_reduced)
        else:
            if not isinstance(contrasts, Contrasts):
                contrasts = CustomContrasts(contrasts)
            table = contrasts.get_coding_matrix([*self.levels], is_reduced, sparse=True)
            table = sparse.csr_array(table, dtype=float)
        if table.shape[0] != len(self.levels):
            raise ValueError(f"{self.name} has {len(self.levels)} levels, not {table.shape[0]}")
        form = contrasts.get_factor_format(self.levels, is_reduced)
        fields = contrasts.get_coding_column_names([*self.levels], is_reduced)
        before, after = (part.format(name=self.name) for part in form.split("{field}"))
        names = [f"{before}{field}{after}" for field in fields]
        return names, table[self.codes] if is_sparse else dense(table).T.take(self.codes, 1).T


@dataclass(frozen=True)
class Numbers:
    """One column, or several. A spline's may add up to 1, and then it can give one up."""

    name: str
    value: Any

    @property
    def spans_intercept(self) -> bool:
        return isinstance(self.value, dict) and bool(getattr(self._about, "spans_intercept", False))

    @property
    def _about(self) -> Any:
        return getattr(self.value, "__formulaic_metadata__", None)

    def coding(self, is_reduced: bool, is_sparse: bool) -> Coding:
        if isinstance(columns := as_columns(self.value), dict):
            kept = [key for key in columns if not (is_reduced and key == self._about.drop_field)]
            names = [f"{self.name}[{key}]" for key in kept]
            X = floats([columns[key] for key in kept]).T if kept else np.zeros((0, 0))
        else:
            names, X = [self.name], floats(columns)[:, None]
        return names, _as_sparse(X) if is_sparse else X


Operand = Categories | Numbers


def coded_terms(
    operands: Sequence[Operand],
    terms: tuple[tuple[int, ...], ...],
    intercept: bool,
    rows: int,
    is_sparse: bool,
) -> tuple[list[list[str]], Matrix]:
    """The names of each term's columns, and all the columns. A term lists its operands' places."""
    parts = _parts(tuple(each.spans_intercept for each in operands), terms, intercept)
    wanted = {key for of_term in parts for part in of_term for key in part}
    codings = {key: operands[key[0]].coding(key[1], is_sparse) for key in wanted}
    products = [
        [
            reduce(_product, map(codings.__getitem__, part))
            for part in of_term
            if all(codings[key][0] for key in part)
        ]
        for of_term in parts
    ]
    names = [[name for each, _ in of_term for name in each] for of_term in products]
    if not (blocks := [X for of_term in products for _, X in of_term]):
        return names, np.zeros((rows, 0))
    if not is_sparse:
        return names, np.concatenate(
            [X.T for X in blocks], out=np.empty((sum(map(len, names)), rows))
        ).T
    X = sparse.hstack(blocks, format="csr")
    X.eliminate_zeros()
    return names, X


@lru_cache(256)
def _parts(
    spans_intercept: tuple[bool, ...], terms: tuple[tuple[int, ...], ...], intercept: bool
) -> list[list[Part]]:
    """For each term, the products that span what the terms before it do not."""
    stand_ins = {
        f"x{k}": pd.Categorical([0, 1]) if spans else [0.0, 1.0]
        for k, spans in enumerate(spans_intercept)
    }
    ones = [types.Term([types.Factor("1", eval_method="literal")])] * intercept
    parsed = [types.Term(types.Factor(f"x{k}", eval_method="lookup") for k in t) for t in terms]
    built = formulaic.Formula(ones + parsed, _ordering="none").get_model_matrix(
        pd.DataFrame(stand_ins), output="numpy"
    )
    return [
        [tuple((int(f.factor.expr[1:]), f.reduced) for f in x.factors) for x in term.scoped_terms]
        for term in built.model_spec.structure[len(ones) :]
    ]


@lru_cache(64)
def _indicators(levels: int, is_reduced: bool) -> Matrix:
    """The default contrasts."""
    return sparse.eye_array(levels, levels - is_reduced, k=-is_reduced, format="csr")


def _product(first: Coding, second: Coding) -> Coding:
    """Each column of one times each of the other. The first's columns change fastest."""
    (fast, A), (slow, B) = first, second
    names = [f"{a}:{b}" for b in slow for a in fast]
    if isinstance(A, np.ndarray):
        return names, (B.T[:, None] * A.T).reshape(len(names), -1).T
    copies = A[np.repeat(np.arange(B.shape[0]), np.diff(B.indptr))]  # one for each entry of B
    counts = np.diff(copies.indptr)
    entries = (
        copies.data * B.data.repeat(counts),
        copies.indices + len(fast) * B.indices.repeat(counts),
    )
    return names, sparse.csr_array((*entries, copies.indptr[B.indptr]), (B.shape[0], len(names)))


def _as_sparse(X: Floats) -> Matrix:
    """With its zeros stored, which is several times as quick as to look for them."""
    rows, columns = X.shape
    places, starts = (
        np.arange(columns, dtype=np.int32),
        np.arange(rows + 1, dtype=np.int32) * columns,
    )
    return sparse.csr_array((X.flatten(), np.tile(places, rows), starts), X.shape)
