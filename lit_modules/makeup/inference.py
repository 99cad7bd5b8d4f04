"""Changing the faces in a photo, and nothing else."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from perceptlab.console import say
from perceptlab.errors import UserError
from perceptlab.media.faces import FaceFinder, alignment, transformed, warp
from perceptlab.media.images import read_image, write_image
from perceptlab.media.pixels import from_pixels
from perceptlab.runs.journal import Journal
from perceptlab.runs.redrawing import redraw_files
from perceptlab.storage import write_text

Retouch = Callable[[Tensor], dict[str, Tensor]]
"""From aligned faces to their `output`, whether it is `accepted`, and any other facts on each."""


def blend(photo: np.ndarray, change: np.ndarray, to_crop: np.ndarray) -> None:
    """Add a change to an aligned crop, [size, size, 3] of 255, to the photo that it came from."""
    size, to_photo = len(change), cv2.invertAffineTransform(to_crop)
    corners = transformed(np.array([[0, 0], [0, size], [size, 0], [size, size]]), to_photo)
    (left, top), (right, bottom) = (
        corner.astype(int).clip(0, photo.shape[1::-1])
        for corner in (corners.min(0), corners.max(0) + 1)
    )
    to_photo[:, 2] -= (left, top)
    if (shrink := np.hypot(*to_crop[0, :2])) > 1.5:  # a face smaller than its crop
        change = cv2.GaussianBlur(change, (0, 0), shrink / 2)
    enlarged = cv2.warpAffine(change, to_photo, (right - left, bottom - top), flags=cv2.INTER_CUBIC)
    window = photo[top:bottom, left:right]
    window[:] = cv2.add(window, enlarged, dtype=cv2.CV_8U)  # rounds and clips


def retouch_photo(
    image: Image.Image, finder: FaceFinder | None, retouch: Retouch, mask: Tensor
) -> tuple[Image.Image, list[dict[str, Any]]]:
    """The photo with every face retouched within `mask`, and the facts on each face.

    Without a `finder`, the whole photo is one aligned face.
    """
    size, photo, reports = len(mask), np.array(image), []
    if finder:
        faces = [(face.box, alignment(face, size, margin=0)) for face in finder.everyone(image)]
    else:
        across, down = size / image.width, size / image.height
        whole = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
        faces = [(np.array([0, 0, *image.size]), whole)]
    for box, to_crop in faces:
        crop = from_pixels(torch.from_numpy(warp(image, to_crop, size))[None].to(mask.device))
        facts = retouch(crop)
        change = 127.5 * (facts.pop("output") - crop)[0] * mask
        blend(photo, change.permute(1, 2, 0).contiguous().cpu().numpy(), to_crop)
        reports.append(
            {"box": box.round().astype(int).tolist(), **{k: v.item() for k, v in facts.items()}}
        )
    return Image.fromarray(photo), reports


def retouch_files(
    journal: Journal, finder: FaceFinder | None, retouch: Retouch, mask: Tensor
) -> None:
    """Write `NAME.png` and `NAME.json` for each photo. One without a face fails."""

    def redraw(file: Path, out: Path, retouch: Retouch) -> None:
        photo, faces = retouch_photo(read_image(file), finder, retouch, mask)
        if not faces:
            raise UserError(f"{file}: no face found")
        name = journal.files[file]
        write_image(out / f"{name}.png", photo)
        write_text(out / f"{name}.json", json.dumps({"file": str(file), "faces": faces}, indent=2))
        if failed := sum(not face["accepted"] for face in faces):
            say(f"{file}: failed on {failed} of {len(faces)} faces. {name}.json has the verdicts.")

    redraw_files(redraw, journal, [".png", ".json"], retouch, mask.device)
