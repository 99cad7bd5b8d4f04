"""The checkpoint format: Lightning's own, plus a `Record` under the key `perceptlab`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import CheckpointIO

from perceptlab.config.recipes import plain_settings
from perceptlab.errors import UserError
from perceptlab.networks.weights import load_tensors
from perceptlab.runs.folder import RunFolder
from perceptlab.runs.migrations import FORMAT, migrated
from perceptlab.storage import replacing


@dataclass
class Record:
    """What a checkpoint says of its run.

    Attributes:
        id: The run's id, which is also its id in W&B.
        settings: The resolved settings, in the layout of a recipe.
        fingerprints: A hash of each split's data.
        best: The monitored metric and its best value so far.
        trained_on: The content hash of each training sample, also of the runs that it started
            from, joined by spaces. Format 1 has none.
        stopped_early: Whether a callback has ended the training.
        format: The version of this layout.
    """

    id: str
    settings: dict[str, Any]
    fingerprints: dict[str, str] = field(default_factory=dict)
    best: dict[str, float] = field(default_factory=dict)
    trained_on: str | None = None
    stopped_early: bool = False
    format: int = FORMAT


@dataclass
class Checkpoint:
    """A checkpoint file, read as data: nothing in it is run or imported.

    Attributes:
        artifact: The W&B artifact that it was fetched as, with its version.
    """

    path: Path
    content: dict[str, Any]
    record: Record
    artifact: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        """Open a checkpoint, or a run folder's best one, or its last if none is best yet."""
        if path.is_dir():
            folder = RunFolder(path)
            if not (folder.best.exists() or folder.last.exists()):
                raise UserError(f"{path} holds no best.ckpt or last.ckpt. Is it a training run?")
            path = folder.best if folder.best.exists() else folder.last
        content = load_tensors(path)
        record = content.get("perceptlab")
        if not isinstance(record, dict):
            raise UserError(
                f"{path} does not say what its model and data are. Save a perceptlab model from a "
                f"Trainer that has its data module. For another tool's weights, name a recipe and "
                f"pass --model.weights {path}."
            )
        try:
            settings = plain_settings(record["settings"], path)
            record["settings"] = migrated(settings, record["format"], path)
            read = Record(**record)
            parts = [read.settings["model"]["init_args"], read.fingerprints, content["state_dict"]]
            parts += content.setdefault("hyper_parameters", {}), read.best
            fits = isinstance(read.trained_on, str | None) and content["global_step"] >= 0
            if not (fits and all(isinstance(part, dict) for part in parts)):
                raise TypeError("a part is of the wrong kind")
        except (TypeError, KeyError) as error:
            raise UserError(f"{path} is damaged: {error!r}.") from error
        return cls(path, content, read)


class AtomicCheckpointIO(CheckpointIO):
    """Writes checkpoints that carry the run's record, without ever damaging the one before."""

    def __init__(self, record: Record) -> None:
        self.record = record

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            try:
                torch.save({**checkpoint, "perceptlab": asdict(self.record)}, file)
            except RuntimeError as error:  # how torch reports a failed write
                cause = error.__context__ or error
                raise UserError(f"Could not save {path}: {cause}") from error
            file.flush()
            if blocked := torch.serialization.get_unsafe_globals_in_checkpoint(partial):
                raise UserError(
                    f"{path} would not load again: it holds {', '.join(blocked)}. "
                    f"Keep hyperparameters and states to plain types and tensors."
                )

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return load_tensors(Path(path), mmap=False)  # optimisers write to these tensors

    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)
