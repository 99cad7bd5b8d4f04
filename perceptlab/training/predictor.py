"""Predicting from Python."""

import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from perceptlab.config.parsing import parse_settings
from perceptlab.config.recipes import merge
from perceptlab.console import silenced
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.runs.loading import build_data, finished_model
from perceptlab.training.prediction import predict
from perceptlab.training.sources import model_config


class Predictor:
    """A finished model.

    Attributes:
        model: The LightningModule, in evaluation mode.
        settings: Those of its run.
    """

    def __init__(self, source: str, trust: bool, options: dict[str, Any]) -> None:
        config, checkpoint = model_config(source, trust)
        self.settings = parse_settings(merge(config, {"model": options}), [])
        self.model = finished_model(self.settings, checkpoint, build_data(self.settings)).eval()

    def predict(self, inputs: Any, out: str | PathLike[str] | None = None) -> Any:
        """The result for one input, or a list of results for a list or a folder.

        Args:
            inputs: Paths, PIL pictures, uint8 arrays of pictures, or pairs of samples and rate.
            out: A folder in which to keep the files that `perceptlab predict` writes.
        """
        many = isinstance(inputs, list | tuple) and not _is_sound(inputs)
        with tempfile.TemporaryDirectory() as scratch, silenced():
            given = enumerate(inputs if many else [inputs])
            paths = [_as_file(each, Path(scratch, f"input-{number}")) for number, each in given]
            folder = Path(out or Path(scratch, "results")).expanduser()
            resumable = not any(path.is_relative_to(scratch) for path in [folder, *paths])
            names = predict(self.model, paths, folder, False, resumable) if paths else {}
            files = [
                file
                for path in paths
                for file in ([f for f in names if path in f.parents] if path.is_dir() else [path])
            ]
            results = [self.model.prediction(file, names[file], folder) for file in files]
        return results if many or files != paths else results[0]

    def __repr__(self) -> str:
        return f"<{type(self.model).__name__} of the recipe {self.settings.recipe}>"


def _is_sound(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], int | np.integer)


def _as_file(given: Any, stem: Path) -> Path:
    """Objects take the same way in as files, and so give the same results."""
    if isinstance(given, str | PathLike):
        return Path(given).expanduser()
    if _is_sound(given):
        samples = np.asarray(given[0]).squeeze()
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise UserError(
                "Give sound as (samples, rate), with one channel of floats from -1 to 1."
            )
        Sound(samples, int(given[1])).save(stem.with_suffix(".wav"))
        return stem.with_suffix(".wav")
    if (
        isinstance(given, np.ndarray)
        and given.dtype == np.uint8
        and given.shape[2:] in ((), (3,), (4,))
    ):
        given = Image.fromarray(given)
    if not isinstance(given, Image.Image):
        raise UserError(
            f"Cannot predict from this {type(given).__name__}. Give a path, a PIL picture, "
            f"a uint8 array of [height, width, 3], or (samples, rate)."
        )
    kind = "TIFF" if given.mode == "CMYK" else "PNG"
    given.save(stem, kind, exif=given.getexif(), compress_level=0)
    return stem
