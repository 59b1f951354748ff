"""The table of containers. A new one joins by adding a row to ``CONTAINERS``."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

import reflr
from reflr.estimator import LogisticRegression
from tests.laws.verbs import SEPARATED, VERBS, Refusal, having


def from_arguments(container, case):
    by_row = {name: container.column(values) for name, values in case.by_row.items()}
    return reflr.Problem(container.X(case), container.column(case.y), **by_row, **case.options)


def from_formula(container, case):
    """Every input is a column of one frame, and the options name theirs."""
    frame = container.table({"y": case.y, **case.by_row, **columns_of(case)})
    options = case.options | {name: name for name in case.by_row}
    formula = f"y ~ {int(options.pop('intercept'))} + {' + '.join(case.names)}"
    formula += f" + strata({options.pop('matched')})" if case.has("matched") else ""
    return reflr.Problem.from_formula(formula, frame, **options)


def by_fit(container, case):
    return reflr.fit(container.problem(case))


def by_estimator(container, case):
    """What scikit-learn has no word for is passed on under reflr's, to be refused."""
    options = dict(case.options)
    l2, l1 = options.pop("l2"), options.pop("l1")
    options |= {"alpha": l2 + l1, "l1_ratio": l1 and l1 / (l2 + l1)}
    options["fit_intercept"] = options.pop("intercept")
    if not case.has("two scores"):
        del options["multinomial"]
    by_row = {
        "sample_weight" if name.endswith("weight") else name: container.column(values)
        for name, values in case.by_row.items()
    }
    return LogisticRegression(**options).fit(container.X(case), container.column(case.y), **by_row)


def saved(model):
    with TemporaryDirectory() as folder:
        reflr.save(model, path := Path(folder, "model.json"))
        return reflr.load(path)


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def columns_of(case):
    return dict(zip(case.names, case.X.T, strict=True))


@dataclass(frozen=True)
class Container:
    """How a user holds the data, and by which route they reach a problem and a model."""

    table: Callable  # from a dict of arrays
    column: Callable  # from an array
    has_names: bool = True
    to_problem: Callable = from_arguments
    to_model: Callable = by_fit
    verbs: tuple = tuple(VERBS)  # those that exist on this route
    refuses: Callable = lambda verb: ()  # the refusals that it adds to a verb's own

    def X(self, case):
        return self.table(columns_of(case))

    def new_rows(self, case):
        """Named columns come in another order than the fit's, and with one that it did not have."""
        if not self.has_names or self.to_model is by_estimator:
            return self.X(case)
        return self.table(
            {"unused": np.ones(len(case.y)), **dict(reversed(columns_of(case).items()))}
        )

    def problem(self, case):
        return self.to_problem(self, case)

    def model(self, case):
        return self.to_model(self, case)


def matrix(columns):
    return np.column_stack([*columns.values()])


def lists(columns):
    return {name: values.tolist() for name, values in columns.items()}


def records(columns):
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*lists(columns).values(), strict=True)
    ]


def series(values):
    """Its index runs backwards, so that to look a row up by its label would show."""
    return pd.Series(values, index=np.arange(len(values))[::-1])


def frame(columns):
    return pd.DataFrame({name: series(values) for name, values in columns.items()})


def nullable(values):
    return series(pd.array(values.tolist()))


def arrow_column(values):
    whole = pa.array(values.tolist())
    return pa.chunked_array([whole[:1], whole[1:]])


def dask_array(values):
    """The chunks are unequal, and one is empty."""
    rows = len(values)
    return da.from_array(values, ((rows // 3, 0, rows - rows // 3), *values.shape[1:]))


def dask_frame(columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=2)


def on_dask(verb):
    """Where there is no one optimum, a verb that would go on in memory raises as fit does."""
    refusals = [] if verb in BY_PASSES else [Refusal("all the rows in one place|Dask collection")]
    if verb in ("predictions", "table.predict"):
        refusals.append(Refusal("span two chunks|Dask collection", having("matched")))
    return refusals + [SEPARATED] * (verb in ON_A_TABLE)


def by_scikit_learn(_):
    unknown = (
        "trials",
        "offset",
        "clusters",
        "strata",
        "positive",
        "two scores",
        "ordinal",
        "matched",
        "standardize",
    )
    return (
        Refusal("unexpected keyword argument", lambda case: case.has(*unknown), TypeError),
        Refusal("NaN|Unknown label type", lambda case: case.has("gap in y"), ValueError),
    )


OF_A_MODEL = ("fit", "predictions", "metrics")
TABLES_BY_PASSES = (
    *("Wald", "profile", "robust", "model's errors"),
    *(
        "contrast",
        "table.predict of arrays",
        "effects",
        "odds ratios",
        "margins",
        "joint test",
        "term_tests",
        "robust term_tests",
    ),
)
ON_A_TABLE = (*TABLES_BY_PASSES, "table.predict", "diagnostics")
BY_PASSES = (
    *("Problem", "fit", "predictions", "lasso path", "ridge path", "audit", "audit of a slip"),
    *TABLES_BY_PASSES,
)

ARRAYS = Container(matrix, np.array, has_names=False)  # the others are compared with this one
PANDAS = Container(frame, series)
POLARS = Container(lambda x: pl.DataFrame(lists(x)), lambda x: pl.Series(x.tolist()))
CONTAINERS = {
    "lists": Container(lambda x: matrix(x).tolist(), np.ndarray.tolist, has_names=False),
    "Fortran order": replace(ARRAYS, table=lambda x: np.asfortranarray(matrix(x))),
    "dict": Container(lists, np.ndarray.tolist),
    "records": Container(records, lambda x: tuple(x.tolist())),
    "pandas": PANDAS,
    "nullable pandas": Container(
        lambda x: pd.DataFrame({name: nullable(values) for name, values in x.items()}), nullable
    ),
    "polars": POLARS,
    "Arrow": Container(
        lambda x: pa.table({k: arrow_column(v) for k, v in x.items()}), arrow_column
    ),
    "sparse": replace(ARRAYS, table=lambda x: sparse.csc_array(matrix(x))),
    "Dask array": Container(
        lambda x: dask_array(matrix(x)), dask_array, has_names=False, refuses=on_dask
    ),
    "Dask frame": Container(dask_frame, lambda x: dask_frame({"v": x})["v"], refuses=on_dask),
    "formula": replace(PANDAS, to_problem=from_formula),
    "pickled problem": replace(POLARS, to_problem=lambda *given: pickled(from_formula(*given))),
    "estimator": replace(PANDAS, to_model=by_estimator, verbs=OF_A_MODEL, refuses=by_scikit_learn),
    "saved model": replace(PANDAS, to_model=lambda *given: saved(by_fit(*given)), verbs=OF_A_MODEL),
}
