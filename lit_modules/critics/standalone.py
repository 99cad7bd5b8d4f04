"""**The critics.** `model.onnx` turns the crop of a photo's subject into two logits and an
embedding. The face is bare, or a valid photo, if that logit is at least its entry in `thresholds`.
Two photos show one person if the cosine of their embeddings is at least the entry `same`.
"""

from pathlib import Path
from typing import Any

from perceptlab.export.standalone.faces import subject
from perceptlab.export.standalone.pictures import from_pixels, read_picture
from perceptlab.export.standalone.running import main, network


def predict(file: Path) -> dict[str, Any]:
    face = from_pixels(subject(read_picture(file)))
    [bare], [valid], [identity] = network("model").run(None, {"faces": face})
    return {"bare": float(bare), "valid": float(valid), "identity": identity.tolist()}


if __name__ == "__main__":
    main(predict)
