"""Describing every face in users' photos."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from perceptlab.console import say
from perceptlab.data.people import FaceCrop
from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized
from perceptlab.storage import write_rows, write_text
from perceptlab.threads import in_threads

PHOTOS_AT_ONCE = 16


def describe_files(
    files: dict[Path, Path], out: Path, crop: FaceCrop, describe: Callable[[Tensor], list[str]]
) -> list[str]:
    """Write `NAME.json` for each photo and `captions.csv` for all, with faces from the left."""
    rows, problems = [], []
    found = zip(files, in_threads(lambda f: _faces(f, crop), files, "Describing"), strict=True)
    while some := list(itertools.islice(found, PHOTOS_AT_ONCE)):
        problems += [faces for _, faces in some if isinstance(faces, str)]
        usable = [(file, faces) for file, faces in some if not isinstance(faces, str)]
        crops = [torch.from_numpy(pixels) for _, faces in usable for _, pixels in faces]
        batches = torch.stack(crops).split(PHOTOS_AT_ONCE) if crops else ()
        captions = itertools.chain.from_iterable(map(describe, batches))
        for file, faces in usable:
            described = [{"box": box, "caption": next(captions)} for box, _ in faces]
            text = json.dumps({"file": str(file), "faces": described}, indent=2)
            write_text(out / f"{files[file]}.json", text + "\n")
            for number, face in enumerate(described, 1):
                rows.append([str(file), number, *face["box"], face["caption"]])
                say(f"{file}{f', face {number}' * (len(faces) > 1)}: {face['caption']}")
    if rows:
        header = ["file", "face", "left", "top", "width", "height", "caption"]
        write_rows(out / "captions.csv", header, rows)
    return problems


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
