"""The YuNet face detector (Wu et al. 2023), on ONNX Runtime, where OpenCV takes thrice as long."""

from pathlib import Path

import cv2
import numpy as np

from perceptlab.errors import UserError
from perceptlab.media.sessions import one_thread_session

STRIDES, HEADS = (8, 16, 32), ("cls", "obj", "bbox", "kps")
OUTPUTS = [f"{head}_{stride}" for stride in STRIDES for head in HEADS]
CONFIDENCE, MOST_OVERLAP = 0.6, 0.3


class YuNet:
    """Any number of threads may use it at once."""

    def __init__(self, path: Path) -> None:
        import onnx

        self._path = path
        try:
            model = onnx.load_model_from_string(path.read_bytes())
            del model.graph.value_info[:]  # the file states its shapes for 640 px, but takes any
            for end in (*model.graph.input, *model.graph.output):
                end.type.tensor_type.ClearField("shape")
            self._session = one_thread_session(model.SerializeToString())
            self(np.zeros((32, 32, 3), np.uint8))  # so that no photo is blamed for a bad model
        except Exception as error:  # these libraries' errors have no common base
            raise UserError(f"{path} is not a YuNet model.") from error

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return YuNet, (self._path,)

    def __call__(self, rgb: np.ndarray, confidence: float = CONFIDENCE) -> np.ndarray:
        """The faces in uint8 [H, W, 3], surest first: [N, 15] of box, landmarks and score."""
        height, width, _ = rgb.shape
        padded = np.pad(rgb[..., ::-1], ((0, -height % 32), (0, -width % 32), (0, 0)))
        image = padded.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        outputs = iter(self._session.run(OUTPUTS, {"input": image}))
        faces = []
        for stride in STRIDES:
            cls, obj, box, landmarks = (next(outputs)[0] for _ in HEADS)  # a row for each cell
            score = np.sqrt(cls * obj).ravel()
            sure = np.flatnonzero(score >= confidence)
            cell = np.stack(np.divmod(sure, padded.shape[1] // stride)[::-1], axis=1)
            size = np.exp(box[sure, 2:])
            points = np.hstack([cell + box[sure, :2] - size / 2, size, landmarks[sure]])
            points[:, 4:] += np.tile(cell, 5)
            faces.append(np.column_stack([stride * points.astype(np.float32), score[sure]]))
        found = np.concatenate(faces)
        boxes = found[:, :4].astype(int).tolist()
        # torchvision's `nms` takes seven times as long on so few boxes, and needs torch.
        kept = cv2.dnn.NMSBoxes(boxes, found[:, 14].tolist(), confidence, MOST_OVERLAP)
        return found[list(kept)]
