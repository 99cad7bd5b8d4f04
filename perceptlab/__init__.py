"""What the tasks share: commands, runs, data handling, callbacks, metrics and networks."""

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perceptlab.training.predictor import Predictor


def load(source: str | PathLike[str], trust: bool = False, **options: Any) -> "Predictor":
    """Open a run, a checkpoint, a W&B artifact or a pretrained recipe, to `predict` with.

    Args:
        trust: Let it import classes that are not perceptlab's.
        options: The model's, as after `--model.`, such as `asr="none"`.
    """
    from perceptlab.training.predictor import Predictor

    return Predictor(str(source), trust, options)
