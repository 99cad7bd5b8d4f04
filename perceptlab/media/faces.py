"""Finding faces with YuNet, and aligning them by their five landmarks."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from perceptlab.media.yunet import CONFIDENCE, YuNet

# ArcFace's places for the eyes, the nose and the corners of the mouth, in a square of side 1.
TEMPLATE = np.array([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]]) / 112
SEARCH_SIZES = (192, 640, 1600)  # YuNet sees faces of about 10 to 300 px
CLOSE_UP, LOOKS, OVERSHOOT = 96, 4, 1.5
# YuNet's scores. To a turned face it gives upright landmarks, and a score that is mostly above
# HINT, seldom above CLEAR, and below SURE. The same face scores at least LEAD more when upright.
HINT, CLEAR, SURE, LEAD = 0.3, 0.88, 0.92, 0.02
TURNS, UPRIGHT, SETTLED = range(0, 360, 45), 30, 5  # degrees
PROFILE = 0.65  # the gap between the eyes, as a share of that between eyes and mouth


@dataclass(frozen=True, eq=False)
class Face:
    """A face in a photo, in pixels.

    Attributes:
        box: Its left, top, width and height, along the photo's sides.
        landmarks: The eyes, the nose and the corners of the mouth, [5, 2].
        score: How sure YuNet is of it, from 0 to 1.
        turn: By how many degrees anticlockwise the view was turned in which YuNet saw it.
    """

    box: np.ndarray
    landmarks: np.ndarray
    score: float = 1.0
    turn: float = 0.0

    @property
    def centre(self) -> np.ndarray:
        """The middle of the box."""
        return self.box[:2] + self.box[2:] / 2

    @property
    def axis(self) -> int:
        """The photo's axis that runs from brow to chin: 1, or 0 for a face on its side."""
        return round(self.turn / 90 + 1) % 2

    @property
    def in_profile(self) -> bool:
        """Whether it is seen from the side, with the eyes close together."""
        eyes, mouth = self.landmarks[:2], self.landmarks[3:]
        across, down = np.linalg.norm([eyes[1] - eyes[0], (mouth - eyes).mean(0)], axis=1)
        return bool(across < PROFILE * down)

    @property
    def plainly_upright(self) -> bool:
        """Whether no turned view need be tried. Profiles score less than faces from the front."""
        return not self.turn and self.score >= (CLEAR if self.in_profile else SURE)

    def covers(self, other: "Face") -> bool:
        """Whether the middle of the other face lies in this one's box."""
        return bool((abs(other.landmarks.mean(0) - self.centre) < self.box[2:] / 2).all())


class FaceFinder:
    """Looks for faces at several scales, whichever way up they are, and then closely at each."""

    def __init__(self, model: Path) -> None:
        self._yunet = YuNet(model)

    def subject(self, image: Image.Image) -> Face | None:
        """The face that a photo is of: the one that is largest and nearest to its centre."""
        for size in _search_sizes(image):
            hints = self._hints(image, size)
            if hints and (first := _most_prominent(hints, image.size)).plainly_upright:
                return self.refined(image, first)
            if faces := self._confirmed(image, size, hints, []):
                return self.refined(image, _most_prominent(faces, image.size))
        return None

    def sees_any_unturned(self, image: Image.Image) -> bool:
        """Whether YuNet is confident of a face in the photo as it lies."""
        hints = (hint for size in _search_sizes(image) for hint in self._hints(image, size))
        return any(hint.score >= CONFIDENCE for hint in hints)

    def everyone(self, image: Image.Image) -> list[Face]:
        """Every face in a photo, of any size, once."""
        found: list[Face] = []
        for size in _search_sizes(image):
            found = self._confirmed(image, size, self._hints(image, size), found)
        return [self.refined(image, face) for face in found]

    def refined(self, image: Image.Image, face: Face) -> Face:
        """Look again at the face alone, turning it until YuNet sees it upright.

        YuNet's landmarks show only about a third of a head's tilt, so each turn goes further than
        they say. A face that fills its photo is left as it is: YuNet would take the smeared border
        of the close-up for part of a larger face.
        """
        if face.box[2 + face.axis] > 0.85 * image.size[face.axis]:
            return face
        for look in range(LOOKS):
            to_close_up = alignment(face, CLOSE_UP, margin=0.5)
            expected = transformed(face.landmarks, to_close_up)
            again = self._detect(warp(image, to_close_up, CLOSE_UP))
            shifts = [np.linalg.norm(other.landmarks - expected, axis=1).mean() for other in again]
            if not shifts or min(shifts) > CLOSE_UP / 8:
                break
            seen = again[int(np.argmin(shifts))]
            tilt = _tilt(seen)
            further = OVERSHOOT * tilt if look < LOOKS - 1 else 0
            turned = transformed(
                seen.landmarks,
                cv2.getRotationMatrix2D(seen.landmarks.mean(0).tolist(), -further, 1),
            )
            to_photo = cv2.invertAffineTransform(to_close_up)
            face = replace(face, landmarks=transformed(turned, to_photo))
            if abs(tilt) < 0.5:
                break
        return face

    def _hints(self, image: Image.Image, size: int, sideways: bool = False) -> list[Face]:
        """What may be faces, with the longer side at `size` and a border for faces that fill it."""
        scale, border = size / max(image.size), 48
        width, height = (max(1, round(side * scale)) for side in image.size)
        small = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
        framed = np.pad(small, ((border, border), (border, border), (0, 0)))
        if sideways:
            to_view = np.array([[0, scale, border], [-scale, 0, border + width - 1]])
            return [_in_photo(face, to_view, 90) for face in self._detect(np.rot90(framed), HINT)]
        return [
            Face(
                np.concatenate([face.box[:2] - border, face.box[2:]]) / scale,
                (face.landmarks - border) / scale,
                face.score,
            )
            for face in self._detect(framed, HINT)
        ]

    def _confirmed(
        self, image: Image.Image, size: int, hints: list[Face], found: list[Face]
    ) -> list[Face]:
        """The faces already `found` and those among the hints, each once and the right way up.

        YuNet notices most faces that are upside down, but misses many that lie on their side. So
        a photo without a clear upright face is searched on its side too, and a face seen there
        replaces whatever weaker one YuNet made of the same place.
        """
        if all(face.turn or face.score < CLEAR for face in found + hints):
            hints = hints + self._hints(image, size, sideways=True)
        for hint in hints:
            known = [face.score for face in found if face.covers(hint)]
            if known and (not hint.turn or max(known) >= hint.score):
                continue
            if turned := self._turned(image, hint):
                others = [f for f in found if not (f.covers(turned) or turned.covers(f))]
                if all(f.score < turned.score for f in found if f not in others):
                    found = [*others, turned]
            elif hint.score >= CONFIDENCE and not hint.turn:
                found = [*found, hint]
        return found

    def _turned(self, image: Image.Image, hint: Face) -> Face | None:
        """The face at a hint, if YuNet sees it better in a turned view than in an upright one.

        Each look tries all `TURNS`, starting from the best view so far. A hint that is too weak to
        count as a face must prove to be a clear one.
        """
        if hint.plainly_upright:
            return None
        face, further = hint, 0.0
        for _ in range(LOOKS):
            seen = self._around(image, face, [face.turn + further + turn for turn in TURNS])
            if not seen:
                return None
            face = max(seen, key=lambda face: face.score)
            if abs(_signed(face.turn)) < UPRIGHT:
                return None
            further = (1 + OVERSHOOT) * _signed(_tilt(face) - face.turn)
            if abs(further) < SETTLED and face.score >= CLEAR:
                break
        counts = hint.score >= CONFIDENCE and not hint.turn
        if counts and face.in_profile and abs(_signed(face.turn)) < 2 * UPRIGHT:
            return None  # a head that looks up or down
        upright = max((other.score for other in self._around(image, face, [0])), default=0)
        needed = hint.score if counts else CLEAR
        return face if face.score >= max(needed, upright + LEAD) else None

    def _around(self, image: Image.Image, face: Face, turns: list[float]) -> list[Face]:
        """What YuNet sees in a face's place, in close-ups at each of these turns."""
        side = 1.5 * float(face.box[2:].max())
        left, top = np.floor(face.centre - 0.75 * side).clip(0, np.array(image.size) - 1)
        right, bottom = np.ceil(face.centre + 0.75 * side).clip((left + 1, top + 1), image.size)
        factor = max(1, int(side / CLOSE_UP))
        patch = np.asarray(image.reduce(factor, (int(left), int(top), int(right), int(bottom))))
        from_patch = _enlarging(factor, left, top)
        seen = []
        for turn in turns:
            to_view = cv2.getRotationMatrix2D(face.centre.tolist(), turn, CLOSE_UP / side)
            to_view[:, 2] += CLOSE_UP / 2 - face.centre
            view = cv2.warpAffine(patch, to_view @ from_patch, (CLOSE_UP, CLOSE_UP))
            seen += [_in_photo(other, to_view, turn) for other in self._detect(view)]
        return [other for other in seen if other.covers(face)]

    def _detect(self, rgb: np.ndarray, confidence: float = CONFIDENCE) -> list[Face]:
        rows = self._yunet(rgb, confidence)
        return [Face(row[:4], row[4:14].reshape(5, 2), float(row[14])) for row in rows]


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
    turn *= size / ((1 + margin) * face.box[2 + face.axis]) / np.hypot(*turn[0])
    return np.column_stack([turn, size * np.array([0.5, 0.46]) - turn @ face.centre])


def warp(image: Image.Image, matrix: np.ndarray, size: int) -> np.ndarray:
    """The picture under a similarity, as uint8 [size, size, 3], without aliasing."""
    factor = int(1 / np.hypot(*matrix[0, :2]))
    if factor > 1:
        image = image.reduce(factor)
        matrix = matrix @ _enlarging(factor)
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


def _enlarging(factor: int, left: float = 0, top: float = 0) -> np.ndarray:
    """The [3, 3] matrix that undoes `Image.reduce` of a part with this corner."""
    centre = (factor - 1) / 2
    return np.array([[factor, 0, left + centre], [0, factor, top + centre], [0, 0, 1]])


def _in_photo(face: Face, to_view: np.ndarray, turn: float) -> Face:
    """A face that was seen in a turned view, in the photo's own pixels."""
    back = cv2.invertAffineTransform(to_view)
    face = replace(face, landmarks=transformed(face.landmarks, back), turn=turn)
    size = (face.box[2:] if face.axis else face.box[:1:-1]) * np.hypot(*back[0, :2])
    return replace(face, box=np.concatenate([transformed(face.centre, back) - size / 2, size]))


def _tilt(face: Face) -> float:
    """By how many degrees clockwise the landmarks lean."""
    return -np.degrees(np.arctan2(*alignment(face, 1, 0)[::-1, 0]))


def _signed(degrees: float) -> float:
    """The same angle, from -180 to 180."""
    return (degrees + 180) % 360 - 180


def _search_sizes(image: Image.Image) -> tuple[int, ...]:
    """The sizes to look at, up to the first that doubles the photo."""
    return SEARCH_SIZES[: 1 + sum(size < 2 * max(image.size) for size in SEARCH_SIZES)]


def _most_prominent(faces: list[Face], size: tuple[int, int]) -> Face:
    def prominence(face: Face) -> float:
        offset = face.centre / size - 0.5
        return np.sqrt(face.box[2:].prod()) * np.exp(-8 * np.square(offset).sum())

    return max(faces, key=prominence)
