"""The four plots of a verifier's errors."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from perceptlab.metrics.verification import ErrorCurve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5])


def error_plots(curve: ErrorCurve) -> "Figure":
    """Score histograms, both error rates against the threshold, the ROC and the DET curve."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 8), layout="constrained")
    histograms, rates, roc, det = figure.subplots(2, 2).flat
    eer, threshold = curve.equal_error()
    figure.suptitle(f"EER {eer:.2%} at a cosine of {threshold:.3f}")
    count = len(curve.thresholds)  # of millions of points, keep most where few impostors pass
    shown = np.union1d(np.linspace(0, count - 1, 2000), count - np.geomspace(1, count, 2000))
    cosine, fmr, fnmr = (x[shown.astype(int)] for x in (curve.thresholds, curve.fmr, curve.fnmr))

    edges = np.linspace(cosine[0] - 0.01, cosine[-1] + 0.01, 61)
    for name, scores in {"impostor": curve.impostor, "genuine": curve.genuine}.items():
        shares = np.diff(np.searchsorted(scores, edges)) / len(scores)
        histograms.stairs(shares, edges, fill=True, alpha=0.6, label=f"{len(scores):,} {name}")
    histograms.set(title="Scores", xlabel="cosine", ylabel="share of pairs")
    rates.plot(cosine, fmr, label="false matches (FMR)")
    rates.plot(cosine, fnmr, label="false non-matches (FNMR)")
    rates.set(title="Error rates", xlabel="threshold")
    for axes in (histograms, rates):
        axes.axvline(threshold, color="black", linestyle=":")
        axes.legend()

    roc.plot(fmr, 1 - fnmr)
    roc.set(xlim=(min(0.1, 1 / len(curve.impostor)), 1), xscale="log")
    roc.set(title="ROC", xlabel="false accept rate", ylabel="true accept rate")
    det.plot(*(ndtri(rate.clip(1e-6, 1 - 1e-6)) for rate in (fmr, fnmr)))
    for axis in (det.xaxis, det.yaxis):
        axis.set_ticks(ndtri(DET_TICKS), [f"{100 * tick:g}%" for tick in DET_TICKS])
    limits = ndtri([0.0005, 0.7])
    det.set(title="DET", xlabel="FMR", ylabel="FNMR", xlim=limits, ylim=limits)
    for axes in (roc, det):
        axes.grid(alpha=0.3)
    return figure
