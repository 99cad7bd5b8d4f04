"""Time the FVC protocol, with its interval and plots, on ten million pairs.

python -m benchmarks.pairs
"""

import io
import resource
import time

import numpy as np

from perceptlab.callbacks.verification_plots import error_plots
from perceptlab.console import show_table
from perceptlab.metrics.verification import Comparisons, unit

if __name__ == "__main__":
    rng, people = np.random.default_rng(0), np.repeat(np.arange(4500), 4)
    centres = rng.standard_normal((4500, 512), np.float32)
    embeddings = unit(centres[people] + 2 * rng.standard_normal((len(people), 512), np.float32))
    began = time.perf_counter()
    comparisons = Comparisons.of(embeddings, people)
    curve = comparisons.curve
    scores = curve.equal_error(), curve.auc(), curve.d_prime(), comparisons.resampled_eers()
    error_plots(curve).savefig(io.BytesIO())
    seconds = time.perf_counter() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    pairs = len(curve.genuine) + len(curve.impostor)
    show_table(["pairs", "seconds", "peak MB, on Linux"], [[pairs, seconds, megabytes]])
