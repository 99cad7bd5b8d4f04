"""**Cutting out faces.** If `margin` is null, the whole picture is the face: stretch it to a square
of `size` with Pillow's bicubic filter. Otherwise:

1. Scale the picture's longer side to each of `search_sizes`, up to the first that doubles it, add
   a black border of 48 pixels, and run `yunet.onnx`. Keep the faces that score at least
   `confidence`, unless the middle of their landmarks lies in the box of one already kept. A
   photo's *subject* is the largest and most central face at the first size that shows any.
2. The five landmarks belong at `template`, in a square of side 1 that is widened by `margin` about
   their mean. Fit a similarity (turn, scale and shift) to that by least squares.
3. YuNet shows only part of a head's tilt. So look up to four more times at a close-up of 96 pixels
   with a margin of 0.5, and take its landmarks, turned further by 1.5 times the tilt that is left.
   Skip this for a face that is over 85% as high as the picture.
4. If `framing` is `landmarks`, the similarity is the crop. If it is `box`, keep only its turn: the
   crop is `1 + margin` times as high as the box, whose middle lies at (0.5, 0.46) in it.
5. Shrink the picture by the whole part of the scale, and warp it bicubically, repeating its edge.

Left out: perceptlab also looks at a doubtful face in turned views. This program misses or
misaligns faces that lean by more than about 30 degrees, lie on their side or are upside down.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps

from perceptlab.export.standalone.pictures import stretched
from perceptlab.export.standalone.running import FOLDER, stored


class Face(NamedTuple):
    centre: np.ndarray  # of its box
    sides: np.ndarray
    landmarks: np.ndarray


def subject(image: Image.Image) -> np.ndarray:
    """The crop of the face that a photo is of, as uint8 [size, size, 3]."""
    if stored("preprocessing")["margin"] is None:
        return stretched(image, stored("preprocessing")["size"])

    def prominence(face: Face) -> float:
        offset = face.centre / image.size - 0.5
        return np.sqrt(face.sides.prod()) * np.exp(-8 * np.square(offset).sum())

    for faces in search(image):
        if faces:
            return crop(image, max(faces, key=prominence))
    raise ValueError("no face found")


def everyone(image: Image.Image) -> list[tuple[list[int], np.ndarray]]:
    """Each face's box (left, top, width, height) and crop, from the left."""
    if stored("preprocessing")["margin"] is None:
        return [([0, 0, *image.size], subject(image))]
    *_, faces = search(image)
    if not faces:
        raise ValueError("no face found")
    boxes = [[round(x) for x in (*face.centre - face.sides / 2, *face.sides)] for face in faces]
    found = zip(boxes, (crop(image, face) for face in faces), strict=True)
    return sorted(found, key=lambda each: each[0])


def search(image: Image.Image) -> Iterator[list[Face]]:
    """The faces found so far, after each size."""
    found: list[Face] = []
    for size in stored("preprocessing")["search_sizes"]:
        scale = size / max(image.size)
        width, height = (max(1, round(side * scale)) for side in image.size)
        small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
        for centre, sides, marks in detect(np.asarray(ImageOps.expand(small, 48))):
            face = Face((centre - 48) / scale, sides / scale, (marks - 48) / scale)
            if not any((abs(face.landmarks.mean(0) - f.centre) < f.sides / 2).all() for f in found):
                found = [*found, face]
        yield found
        if scale >= 2:
            return


@cache
def yunet() -> cv2.FaceDetectorYN:
    least = stored("preprocessing")["confidence"]
    return cv2.FaceDetectorYN.create(str(FOLDER / "yunet.onnx"), "", (96, 96), least, 0.3)


def detect(rgb: np.ndarray) -> list[Face]:
    yunet().setInputSize(rgb.shape[1::-1])
    rows = yunet().detect(rgb[..., ::-1].copy())[1]
    found = [] if rows is None else list(rows)
    return [Face(row[:2] + row[2:4] / 2, row[2:4], row[4:14].reshape(5, 2)) for row in found]


def crop(image: Image.Image, face: Face) -> np.ndarray:
    about = stored("preprocessing")
    size, margin = about["size"], about["margin"]
    fills_it = face.sides[1] > 0.85 * image.height
    matrix = alignment(face.landmarks if fills_it else refined(image, face.landmarks), size, margin)
    if about["framing"] == "box":
        turn = matrix[:, :2] / np.hypot(*matrix[0, :2]) * size / ((1 + margin) * face.sides[1])
        matrix = np.column_stack([turn, size * np.array([0.5, 0.46]) - turn @ face.centre])
    return warp(image, matrix, size)


def refined(image: Image.Image, landmarks: np.ndarray) -> np.ndarray:
    for further in (1.5, 1.5, 1.5, 0):
        to_close_up = alignment(landmarks, 96, margin=0.5)
        again = [face.landmarks for face in detect(warp(image, to_close_up, 96))]
        shifts = [np.hypot(*(marks - moved(landmarks, to_close_up)).T).mean() for marks in again]
        if not again or min(shifts) > 12:
            break
        seen = again[np.argmin(shifts)]
        tilt = -np.degrees(np.arctan2(*alignment(seen, 1, 0)[::-1, 0]))
        seen = moved(seen, cv2.getRotationMatrix2D(seen.mean(0).tolist(), -further * tilt, 1))
        landmarks = moved(seen, cv2.invertAffineTransform(to_close_up))
        if abs(tilt) < 0.5:
            break
    return landmarks


def alignment(landmarks: np.ndarray, size: int, margin: float) -> np.ndarray:
    template = stored("preprocessing")["template"]
    z, w = (points @ np.array([1, 1j]) for points in (landmarks, template))
    w = size * ((w - w.mean()) / (1 + margin) + w.mean())
    turn = np.vdot(z - z.mean(), w - w.mean()) / np.vdot(z - z.mean(), z - z.mean())
    shift = w.mean() - turn * z.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def warp(image: Image.Image, matrix: np.ndarray, size: int) -> np.ndarray:
    factor = max(1, int(1 / np.hypot(*matrix[0, :2])))
    matrix = matrix @ [[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]]
    pixels, edge = np.asarray(image.reduce(factor)), cv2.BORDER_REPLICATE
    return cv2.warpAffine(pixels, matrix, (size, size), flags=cv2.INTER_CUBIC, borderMode=edge)


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]
