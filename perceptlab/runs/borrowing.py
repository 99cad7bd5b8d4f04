"""Using another run's trained model inside a task."""

from pathlib import Path
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

from perceptlab.errors import UserError
from perceptlab.networks.frozen import Frozen
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.task import Task

Model = TypeVar("Model", bound=Task)


class Borrowed(nn.Module, Generic[Model]):
    """A frozen model that travels inside its owner's checkpoints, so that they stand alone.

    Attributes:
        blueprint: The model's hyperparameters. The owner saves them among its own, and passes them
            back in place of the run when it is restored.
    """

    def __init__(self, cls: type[Model], source: str | dict[str, Any]) -> None:
        super().__init__()
        state = None
        if isinstance(source, str):
            checkpoint = Checkpoint.read(Path(source).expanduser())
            found = checkpoint.record.settings["model"]["class_path"]
            if found != f"{cls.__module__}.{cls.__name__}":
                raise UserError(f"{source} holds a {found}, where {cls.__name__} is needed.")
            source, state = checkpoint.content["hyper_parameters"], checkpoint.content["state_dict"]
        self.blueprint = dict(source)
        self._frozen = Frozen(cls(**self.blueprint))
        if state:
            self.set_extra_state(state)

    @property
    def model(self) -> Model:
        """The model itself."""
        return self._frozen.network

    def forward(self, x: Tensor) -> Any:
        return self._frozen(x)

    def get_extra_state(self) -> dict[str, Any]:
        return self.model.state_dict()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state)


def is_run(name: str) -> bool:
    """Whether a name is a run or a checkpoint, and not weights."""
    return Path(name).expanduser().is_dir() or name.endswith(".ckpt")
