from pathlib import Path

import numpy as np
import pytest

from tests.inference.frames import people
from tests.laws.r_session import r_session


@pytest.fixture(scope="module")
def r():
    with r_session(Path(__file__).with_name("r_reference.R")) as call:
        yield call


@pytest.fixture(scope="module")
def frame():
    frame = people()
    noise = np.random.default_rng(1).logistic(size=len(frame))
    return frame.assign(grade=np.digitize(frame.x + (frame.b == "n") + noise, [-1, 0, 1]))
