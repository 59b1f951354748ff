"""The ROC curve and the calibration plot."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from reflr import InputError, plot
from tests.plot.test_plot import legend

rng = np.random.default_rng(0)
P = rng.random(200)
Y = rng.random(200) < P
COUNTS = rng.integers(0, 4, 200)


def test_the_roc_curve_is_scikit_learns(ax):
    tied = P.round(1)
    assert plot.roc(Y, tied, sample_weight=COUNTS, ax=ax) is ax
    rates = roc_curve(Y, tied, sample_weight=COUNTS, drop_intermediate=False)[:2]
    np.testing.assert_allclose(ax.lines[-1].get_data(), rates)
    assert legend(ax) == [f"True: area {roc_auc_score(Y, tied, sample_weight=COUNTS):.3f}"]


def test_calibration_has_scikit_learns_points_and_scipys_bars(ax):
    assert plot.calibration(Y, P, bins=5, ax=ax) is ax
    observed, predicted = calibration_curve(Y, P, n_bins=5, strategy="quantile")
    np.testing.assert_allclose(ax.lines[-1].get_data(), [predicted, observed])
    bars = [binomtest(round(40 * share), 40).proportion_ci(method="wilson") for share in observed]
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1], bars)


def test_calibration_counts_a_weight_as_copies(ax):
    plot.calibration(Y, P, sample_weight=COUNTS, ax=ax)
    plot.calibration(Y.repeat(COUNTS), P.repeat(COUNTS), ax=ax)
    np.testing.assert_allclose(*(bars.get_segments() for bars in ax.collections))


def test_tied_predictions_share_a_bin(ax):
    plot.calibration([0, 0, 0, 1, 0, 1], [0.2, 0.2, 0.2, 0.2, 0.6, 0.6], ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.2, 0.25], [0.6, 0.5]])


@pytest.mark.parametrize("draw", [plot.roc, plot.calibration])
@pytest.mark.parametrize("count", [2, 3])
def test_classes_are_named_as_plain_text(ax, draw, count):
    names = ["_$c^^$", "$b^^$", "$a^^$"][:count]
    draw(names, np.eye(count), classes=names, ax=ax)
    ax.figure.canvas.draw()
    texts = legend(ax) if ax.get_legend() else [ax.get_xlabel()]
    shown = names if count > 2 else names[1:]
    assert all(name in text for name, text in zip(shown, texts, strict=True))


@pytest.mark.parametrize("draw", [plot.roc, plot.calibration])
def test_too_many_classes_are_refused(draw):
    with pytest.raises(InputError, match="at most 7 classes apart, not 8"):
        draw(range(8), np.eye(8))
