"""Embedding the faces in users' photos, and comparing two of them."""

import itertools
import json
from base64 import b64decode, b64encode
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
from perceptlab.runs.journal import SUMMARY, Journal
from perceptlab.storage import write_text
from perceptlab.threads import in_threads

BATCH = 32


def embed_files(
    journal: Journal, crop: Decoder, embed: Callable[[Tensor], Tensor], threshold: float | None
) -> None:
    """Write `embeddings.npz` for the files that show a face, and a verdict on exactly two."""
    is_pair = len(journal.files) == 2
    files = journal.claim([], ["embeddings.npz", *["verdict.json"] * is_pair])
    faces = in_threads(lambda file: attempt(crop, Sample(file.name, (file,))), files, "Embedding")
    found = zip(files, faces, strict=True)
    while some := dict(itertools.islice(found, BATCH)):
        with journal.writing(*some):
            journal.problems |= {f: [str(e)] for f, e in some.items() if isinstance(e, UserError)}
            crops = {f: torch.from_numpy(x) for f, x in some.items() if isinstance(x, np.ndarray)}
            if crops:
                rows = F.normalize(embed(torch.stack([*crops.values()])).float()).cpu().numpy()
                for file, row in zip(crops, rows, strict=True):
                    journal.notes[file] = b64encode(row.tobytes()).decode()
    if not (usable := [file for file in journal.files if journal.notes.get(file)]):
        return
    embeddings = np.stack([np.frombuffer(b64decode(journal.notes[f]), np.float32) for f in usable])
    with journal.writing(SUMMARY) as out:
        np.savez(out / "embeddings.npz", files=list(map(str, usable)), embeddings=embeddings)
        if is_pair and len(usable) == 2:
            _write_verdict(usable, embeddings, threshold, out)


def _write_verdict(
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
