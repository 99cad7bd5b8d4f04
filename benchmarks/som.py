"""Time one self-organising map on 256 px pictures: MiniSom on pixels, and on their projection.

python -m benchmarks.som [RESULTS_FOLDER]
"""

import sys
import time
from pathlib import Path

from minisom import MiniSom

from datamodules.pix2pix import Pix2PixResultsData
from perceptlab.console import show_table
from perceptlab.metrics.som import Maps, project

if __name__ == "__main__":
    data = Pix2PixResultsData(demo=True)
    data.load(["test"], on=Path(sys.argv[1]) if sys.argv[1:] else None)
    split = data.splits["test"]
    pixels = split[range(len(split))]["data"][..., 3:6].flatten(1)
    rows = []
    for seed in range(5):
        began = time.perf_counter()
        vectors = pixels.numpy() / 255
        som = MiniSom(5, 5, vectors.shape[1], sigma=0.5, learning_rate=0.5, random_seed=seed)
        som.random_weights_init(vectors)
        som.train_random(vectors, len(vectors))
        theirs = [5 * row + column for row, column in map(som.winner, vectors)]
        between = time.perf_counter()
        ours = Maps().winners(project(pixels), seed)
        slow, fast = between - began, time.perf_counter() - between
        rows.append([seed, slow, fast, slow / fast, f"{sum(ours == theirs)} of {len(ours)}"])
    show_table(["seed", "pixels, s", "projected, s", "ratio", "same winner"], rows)
