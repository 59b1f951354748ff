"""Hold some rows back, to test a model on rows that it has not seen."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from reflr.arrays import Indices
from reflr.errors import InputError
from reflr.inputs.containers import as_array, as_frame, as_series, require_same_index
from reflr.inputs.numbers import positive, whole_number


def train_test_split(*inputs: object, test_share: float = 0.2, seed: int = 0) -> list[Any]:
    """Split inputs at the same random rows: the training part of each, then its test part.

    The test part gets ``test_share`` of the rows, rounded. Both parts are shuffled, and the same
    ``seed`` gives the same split. Frames and series stay what they are; lists become arrays, and
    sparse matrices CSR arrays.

    >>> X_train, X_test, y_train, y_test = train_test_split(np.eye(10), np.arange(10), seed=1)
    >>> X_train.shape, X_test.shape
    ((8, 10), (2, 10))
    """
    tables = [_table(data, f"Input {k}") for k, data in enumerate(inputs)]
    lengths = [table.shape[0] for table in tables]
    if len(set(lengths)) != 1:
        raise InputError(f"The inputs must have one length, but their lengths are {lengths}.")
    require_same_index(**{f"input {k}": data for k, data in enumerate(inputs)})
    held_back = round(positive(test_share, "test_share") * lengths[0])
    if not 0 < held_back < lengths[0]:
        raise InputError(f"test_share={test_share} of {lengths[0]} rows leaves one part empty.")
    order = np.random.default_rng(whole_number(seed, "seed", least=0)).permutation(lengths[0])
    return [
        _rows(table, part) for table in tables for part in (order[held_back:], order[:held_back])
    ]


def _table(data: object, what: str) -> Any:
    if sparse.issparse(data):
        return sparse.csr_array(data)
    for table in (as_frame(data, what), as_series(data)):
        if table is not None:
            return table
    return np.atleast_1d(as_array(data, what))


def _rows(table: Any, rows: Indices) -> Any:
    return nw.to_native(table[rows], pass_through=True)
