"""`predict.py`, in this folder and printed below, gives a line of JSON for each file. The settings
that these steps name are in `preprocessing.json`.
"""

import json
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime

FOLDER = Path(__file__).parent


@cache
def stored(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_bytes())


@cache
def network(name: str) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(FOLDER / f"{name}.onnx", providers=["CPUExecutionProvider"])


def main(predict: Callable[[Path], dict[str, Any]]) -> None:
    for file in sys.argv[1:] or sys.exit(f"Usage: python {sys.argv[0]} FILE..."):
        try:
            print(json.dumps({"file": file, **predict(Path(file))}))
        except (OSError, ValueError, RuntimeError) as error:
            sys.exit(f"{file}: {error}")
