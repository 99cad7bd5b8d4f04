"""Time a captioner's beam search on its test faces: a whole batch, and one face at a time.

python -m benchmarks.beams RUN
"""

import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor

import perceptlab
from benchmarks.timing import in_turns, timed
from lit_modules.captioner.beam_search import search_all
from perceptlab.console import say, show_table
from perceptlab.runs.loading import build_data


@torch.inference_mode()
def main(run: str) -> None:
    """Print the table."""
    loaded = perceptlab.load(run)
    model: Any = loaded.model
    data = build_data(loaded.settings)
    data.load(["test"], most=data.eval_batch_size)
    features = model.encoder(data.splits["test"][range(len(data.splits["test"]))]["data"])

    def search(size: int) -> Tensor:
        found = []
        for sight in map(model.see, features.split(size)):
            step, start = partial(model.decoder.step, sight), model.decoder.start(sight)
            found.append(search_all(step, start, model.hparams["length"], [model.search]))
        return torch.cat(found)

    turns = in_turns(timed(lambda: search(1)), timed(lambda: search(len(features))), 5)
    show_table(["one by one, s", "batched, s", "ratio", "range"], [turns.cells()])
    same = (search(1) == search(len(features))).all(2).sum()
    say(f"{same} of {len(features)} captions are the same.")


if __name__ == "__main__":
    main(sys.argv[1])
