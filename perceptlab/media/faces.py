"""Finding faces with YuNet, and aligning them by their five landmarks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from perceptlab.media.yunet import YuNet

# ArcFace's places for the eyes, the nose and the corners of the mouth, in a square of side 1.
TEMPLATE = np.array([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]]) / 112
SEARCH_SIZES = (192, 640, 1600)  # YuNet sees faces of about 10 to 300 px
CLOSE_UP, LOOKS, OVERSHOOT = 96, 4, 1.5


@dataclass(frozen=True)
class Face:
    """A face's box (left, top, width, height) and its five landmarks [5, 2], in pixels."""

    box: np.ndarray
    landmarks: np.ndarray


class FaceFinder:
    """Looks for faces at several scales, and then closely at each."""

    def __init__(self, model: Path) -> None:
        self._yunet = YuNet(model)

    def subject(self, image: Image.Image) -> Face | None:
        """The face that a photo is of: the one that is largest and nearest to its centre."""
        for size in _search_sizes(image):
            if faces := self.faces(image, size):
                return self.refined(image, _most_prominent(faces, image.size))
        return None

    def everyone(self, image: Image.Image) -> list[Face]:
        """Every face in a photo, of any size, once."""
        found: list[Face] = []
        for size in _search_sizes(image):
            for face in self.faces(image, size):
                centre = face.landmarks.mean(0)
                if not any(
                    (abs(centre - f.box[:2] - f.box[2:] / 2) < f.box[2:] / 2).all() for f in found
                ):
                    found.append(face)
        return [self.refined(image, face) for face in found]

    def faces(self, image: Image.Image, size: int) -> list[Face]:
        """All faces seen with the longer side at `size`, and a border for faces that fill it."""
        scale, border = size / max(image.size), 48
        width, height = (max(1, round(side * scale)) for side in image.size)
        small = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
        framed = np.pad(small, ((border, border), (border, border), (0, 0)))
        return [
            Face(
                np.concatenate([face.box[:2] - border, face.box[2:]]) / scale,
                (face.landmarks - border) / scale,
            )
            for face in self._detect(framed)
        ]

    def refined(self, image: Image.Image, face: Face) -> Face:
        """Look again at the face alone, turning it until YuNet sees it upright.

        YuNet's landmarks show only about a third of a head's tilt, so each turn goes further than
        they say. A face that fills its photo is left as it is: YuNet would take the smeared border
        of the close-up for part of a larger face.
        """
        if face.box[3] > 0.85 * image.height:
            return face
        for look in range(LOOKS):
            to_close_up = alignment(face, CLOSE_UP, margin=0.5)
            expected = transformed(face.landmarks, to_close_up)
            again = self._detect(warp(image, to_close_up, CLOSE_UP))
            shifts = [np.linalg.norm(other.landmarks - expected, axis=1).mean() for other in again]
            if not shifts or min(shifts) > CLOSE_UP / 8:
                break
            seen = again[int(np.argmin(shifts))]
            tilt = -np.degrees(np.arctan2(*alignment(seen, 1, 0)[::-1, 0]))
            further = OVERSHOOT * tilt if look < LOOKS - 1 else 0
            turned = transformed(
                seen.landmarks,
                cv2.getRotationMatrix2D(seen.landmarks.mean(0).tolist(), -further, 1),
            )
            face = Face(face.box, transformed(turned, cv2.invertAffineTransform(to_close_up)))
            if abs(tilt) < 0.5:
                break
        return face

    def _detect(self, rgb: np.ndarray) -> list[Face]:
        return [Face(points[:2].ravel(), points[2:]) for points in self._yunet(rgb)]


def alignment(face: Face, size: int, margin: float) -> np.ndarray:
    """The [2, 3] similarity that takes the landmarks nearest to the template.

    `margin` widens the view by that share of ArcFace's crop, about the middle of the landmarks.
    """
    middle = TEMPLATE.mean(0)
    goal = ((TEMPLATE - middle) / (1 + margin) + middle) * size
    z, w = (points @ np.array([1, 1j]) for points in (face.landmarks, goal))
    turn = np.vdot(z - z.mean(), w - w.mean()) / np.vdot(z - z.mean(), z - z.mean())
    shift = w.mean() - turn * z.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def boxed(face: Face, size: int, margin: float) -> np.ndarray:
    """The [2, 3] similarity that turns a face as `alignment` does, but frames it by its box.

    The box is steadier than the landmarks in profile and in tight crops. The view is `margin` wider
    than the box is high, and a little lower.
    """
    turn = alignment(face, size, 0)[:, :2]
    turn *= size / ((1 + margin) * face.box[3]) / np.hypot(*turn[0])
    return np.column_stack(
        [turn, size * np.array([0.5, 0.46]) - turn @ (face.box[:2] + face.box[2:] / 2)]
    )


def warp(image: Image.Image, matrix: np.ndarray, size: int) -> np.ndarray:
    """The picture under a similarity, as uint8 [size, size, 3], without aliasing."""
    factor = int(1 / np.hypot(*matrix[0, :2]))
    if factor > 1:
        image = image.reduce(factor)
        centre = (factor - 1) / 2
        matrix = matrix @ np.array([[factor, 0, centre], [0, factor, centre], [0, 0, 1]])
    return cv2.warpAffine(
        np.asarray(image),
        matrix,
        (size, size),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )


def transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """[n, 2] points under a [2, 3] matrix."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def _search_sizes(image: Image.Image) -> tuple[int, ...]:
    """The sizes to look at, up to the first that doubles the photo."""
    return SEARCH_SIZES[: 1 + sum(size < 2 * max(image.size) for size in SEARCH_SIZES)]


def _most_prominent(faces: list[Face], size: tuple[int, int]) -> Face:
    def prominence(face: Face) -> float:
        offset = (face.box[:2] + face.box[2:] / 2) / size - 0.5
        return np.sqrt(face.box[2:].prod()) * np.exp(-8 * np.square(offset).sum())

    return max(faces, key=prominence)
