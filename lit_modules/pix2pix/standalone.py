"""**Translating.** Stretch the picture to a square of `size` with Pillow's bicubic filter, pass it
through `model.onnx`, round the output to 8 bits, and stretch it back in the same way. The program
saves it in the current folder, as `NAME-output.png`. Left out: perceptlab's `full_size` option,
since `model.onnx` takes one size.
"""

from pathlib import Path
from typing import Any

from PIL import Image

from perceptlab.export.standalone.pictures import (
    from_pixels,
    read_picture,
    save,
    stretched,
    to_picture,
)
from perceptlab.export.standalone.running import main, network, stored


def predict(file: Path) -> dict[str, Any]:
    image = read_picture(file)
    square = from_pixels(stretched(image, stored("preprocessing")["size"]))
    [output] = network("model").run(None, {"input": square})
    picture = to_picture(output).resize(image.size, Image.Resampling.BICUBIC)
    return {"output": save(picture, f"{file.stem}-output.png")}


if __name__ == "__main__":
    main(predict)
