"""**The embedding.** `model.onnx` turns the crop of a photo's subject into a vector of length 1.
Two photos show one person if the dot product of their embeddings is at least `threshold`.
"""

from pathlib import Path
from typing import Any

from perceptlab.export.standalone.faces import subject
from perceptlab.export.standalone.pictures import from_pixels, read_picture
from perceptlab.export.standalone.running import main, network


def predict(file: Path) -> dict[str, Any]:
    [[embedding]] = network("model").run(None, {"faces": from_pixels(subject(read_picture(file)))})
    return {"embedding": embedding.tolist()}


if __name__ == "__main__":
    main(predict)
