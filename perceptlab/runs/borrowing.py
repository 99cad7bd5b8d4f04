"""Using another run's trained model inside a task."""

from pathlib import Path
from typing import Any, TypeVar

from perceptlab.errors import UserError
from perceptlab.networks.frozen import Stored
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.task import Task

Model = TypeVar("Model", bound=Task)


class Borrowed(Stored[Model]):
    """Another run's model, frozen, and kept in its owner's checkpoints.

    Attributes:
        blueprint: The model's hyperparameters. The owner saves them among its own, and passes them
            back in place of the run when it is restored.
    """

    def __init__(self, cls: type[Model], source: str | dict[str, Any]) -> None:
        state = None
        if isinstance(source, str):
            checkpoint = Checkpoint.read(Path(source).expanduser())
            found = checkpoint.record.settings["model"]["class_path"]
            module, _, name = found.rpartition(".")  # which may be a package that exports the class
            if not (name == cls.__name__ and f"{cls.__module__}.".startswith(f"{module}.")):
                raise UserError(f"{source} holds a {found}, where {cls.__name__} is needed.")
            source, state = checkpoint.content["hyper_parameters"], checkpoint.content["state_dict"]
        super().__init__(cls(**source))
        self.blueprint = dict(source)
        if state:
            self.set_extra_state(state)

    @property
    def model(self) -> Model:
        """The model itself."""
        return self.network


def is_run(name: str) -> bool:
    """Whether a name is a run or a checkpoint, and not weights."""
    return Path(name).expanduser().is_dir() or name.endswith(".ckpt")
