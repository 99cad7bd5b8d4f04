"""**Removing makeup** from each face:

1. Pass the crop through `model.onnx`, and the result through `critics.onnx`.
2. The result has three margins over `thresholds`: of the logit `bare`, of the logit `valid`, and of
   `same`, the cosine between its identity and the crop's, which counts `per_cosine` times.
3. It is accepted if no margin is negative. If not, pass the result through again, up to
   `most_passes` passes in all, and keep the one whose worst margin is largest.

The program saves each crop's result in the current folder, as `NAME-face1.png` and so on. Left out:
pasting the change back into the photo.
"""

from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.export.standalone.faces import everyone
from perceptlab.export.standalone.pictures import from_pixels, read_picture, save, to_picture
from perceptlab.export.standalone.running import main, network, stored


def remove_makeup(face: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    about = stored("preprocessing")
    [before] = network("critics").run(["identity"], {"faces": face})[0]
    tried = []
    for _ in range(about["most_passes"]):
        [face] = network("model").run(None, {"faces": face})
        [bare], [valid], [after] = network("critics").run(None, {"faces": face})
        cosine = before @ after / np.linalg.norm(before) / np.linalg.norm(after)
        scores = {"bare": bare, "valid": valid, "same": cosine}
        margins = {name: float(x) - about["thresholds"][name] for name, x in scores.items()}
        margins["same"] *= about["per_cosine"]
        tried.append((face, margins))
        if min(margins.values()) >= 0:
            break
    face, margins = max(tried, key=lambda each: min(each[1].values()))
    verdicts = {name: margin >= 0 for name, margin in margins.items()}
    return face, {"passes": len(tried), "accepted": all(verdicts.values()), **verdicts}


def predict(file: Path) -> dict[str, Any]:
    faces = []
    for number, (box, pixels) in enumerate(everyone(read_picture(file)), 1):
        output, verdicts = remove_makeup(from_pixels(pixels))
        name = save(to_picture(output), f"{file.stem}-face{number}.png")
        faces.append({"box": box, "output": name, **verdicts})
    return {"faces": faces}


if __name__ == "__main__":
    main(predict)
