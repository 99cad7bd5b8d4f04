"""Embedding the faces in users' photos, and comparing two of them."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from perceptlab.console import say
from perceptlab.data.decoded import Decoder, attempt
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.storage import write_text
from perceptlab.threads import in_threads

BATCH = 32


def embed_files(
    files: list[Path], crop: Decoder, embed: Callable[[Tensor], Tensor]
) -> tuple[list[Path], np.ndarray, list[str]]:
    """The files that show a face, their embeddings of length 1, and a message for the others."""
    usable, problems, waiting, done = [], [], [], []
    faces = in_threads(lambda file: attempt(crop, Sample(file.name, (file,))), files, "Embedding")
    for file, face in zip(files, faces, strict=True):
        if isinstance(face, UserError):
            problems.append(str(face))
        else:
            usable.append(file)
            waiting.append(torch.from_numpy(face))
        if waiting and (len(waiting) == BATCH or file == files[-1]):
            done.append(F.normalize(embed(torch.stack(waiting)).float()).cpu().numpy())
            waiting.clear()
    return usable, np.concatenate(done) if done else np.empty((0, 0), np.float32), problems


def write_verdict(
    files: list[Path], embeddings: np.ndarray, threshold: float | None, out: Path
) -> None:
    """Say whether two photos show one person, and keep that as `verdict.json`."""
    score = float(embeddings[0] @ embeddings[1])
    same = None if threshold is None else score >= threshold
    verdict = {"files": list(map(str, files)), "score": score, "threshold": threshold, "same": same}
    write_text(out / "verdict.json", json.dumps(verdict, indent=2) + "\n")
    if same is None:
        say(f"The score is {score:.3f}. For a verdict, train this model: that sets its threshold.")
    else:
        answer = "The same person" if same else "Different people"
        say(f"{answer}: the score is {score:.3f}, and the threshold {threshold:.3f}.")
