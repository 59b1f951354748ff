"""On two worker processes the answer is the same to the bit, even if one dies during the fit."""

import os
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster

from reflr import Problem, fit


def read(folder, k):
    """Chunk k. Once the fuse is laid, the first worker to read chunk 5 for the second time dies."""
    if k == 5 and Path(folder, "fuse").exists():
        with Path(folder, "reads").open("a") as reads:
            reads.write(".")
        if Path(folder, "reads").stat().st_size == 2:
            os._exit(1)
    return np.random.default_rng(k).standard_normal((100_000, 4))


def block(folder, block_id=None):
    return read(folder, block_id[0])


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the dead worker's sockets
def test_a_worker_that_dies_changes_nothing(tmp_path):
    X = da.map_blocks(
        partial(block, str(tmp_path)), chunks=((100_000,) * 12, (4,)), meta=np.zeros((0, 4))
    )
    y = np.random.default_rng(99).logistic(size=1_200_000) < X[:, 0].compute()
    alone = fit(Problem(X, y))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        problem = Problem(X, y)
        (tmp_path / "fuse").touch()
        model = fit(problem)
    assert (tmp_path / "reads").stat().st_size > 2
    assert model.coef.tolist() == alone.coef.tolist()
    assert model.intercept == alone.intercept
