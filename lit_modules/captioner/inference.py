"""Describing every face in users' photos."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from perceptlab.console import say
from perceptlab.data.faces import FaceCrop
from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized
from perceptlab.runs.journal import SUMMARY, Journal
from perceptlab.storage import write_rows, write_text
from perceptlab.threads import in_threads

PHOTOS_AT_ONCE = 16


def describe_files(
    journal: Journal, crop: FaceCrop, describe: Callable[[Tensor], list[str]]
) -> None:
    """Write `NAME.json` for each photo and `captions.csv` for all, with faces from the left."""
    files = journal.claim([".json"], ["captions.csv"])
    found = zip(files, in_threads(lambda f: _faces(f, crop), files, "Describing"), strict=True)
    while some := dict(itertools.islice(found, PHOTOS_AT_ONCE)):
        journal.problems |= {file: [why] for file, why in some.items() if isinstance(why, str)}
        usable = [(file, faces) for file, faces in some.items() if not isinstance(faces, str)]
        crops = [torch.from_numpy(pixels) for _, faces in usable for _, pixels in faces]
        batches = torch.stack(crops).split(PHOTOS_AT_ONCE) if crops else ()
        captions = iter([caption for batch in batches for caption in describe(batch)])
        with journal.writing(*some) as out:
            for file, faces in usable:
                described = [{"box": box, "caption": next(captions)} for box, _ in faces]
                journal.notes[file], about = described, {"file": str(file), "faces": described}
                text = json.dumps(about, indent=2, ensure_ascii=False)
                text = text.encode(errors="backslashreplace").decode()  # a name that is no UTF-8
                write_text(out / f"{journal.files[file]}.json", text + "\n")
                for number, face in enumerate(described, 1):
                    say(f"{file}{f', face {number}' * (len(faces) > 1)}: {face['caption']}")
    rows = [
        [str(file), number, *face["box"], face["caption"]]
        for file in journal.files
        for number, face in enumerate(journal.notes.get(file) or (), 1)
    ]
    if rows:
        header = ["file", "face", "left", "top", "width", "height", "caption"]
        with journal.writing(SUMMARY) as out:
            write_rows(out / "captions.csv", header, rows)


def _faces(file: Path, crop: FaceCrop) -> list[tuple[list[int], np.ndarray]] | str:
    """Each face's box and crop, or what is wrong with the file."""
    try:
        image = read_image(file)
    except UserError as error:
        return str(error)
    if not crop.finder:
        return [([0, 0, *image.size], resized(image, crop.size))]
    faces = sorted(crop.finder.everyone(image), key=lambda face: face.box[0])
    found = [([round(float(x)) for x in face.box], crop.cut(image, face)) for face in faces]
    return found or f"{file}: no face found"
