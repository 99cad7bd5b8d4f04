"""`history.jsonl`: every logged number, on disk as soon as it is logged."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from perceptlab.runs.folder import as_json, read_history
from perceptlab.storage import write_text


class HistoryLogger(Logger):
    """Appends a JSON line with `step` and `seconds` for each set of metrics."""

    def __init__(self, path: Path, step: Callable[[], int]) -> None:
        super().__init__()
        self._path, self._step, self._began = path, step, time.monotonic()

    def resume(self, step: int) -> None:
        """Go on with the clock of a step, and drop the rows after it, which will be redone."""
        kept = [row for row in read_history(self._path) if row["step"] <= step]
        if self._path.exists():
            write_text(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        self._began = time.monotonic() - (kept[-1]["seconds"] if kept else 0)

    @property
    def save_dir(self) -> str:
        """The run's folder, which as that of the first logger becomes `trainer.log_dir`."""
        return str(self._path.parent)

    @property
    def name(self) -> str:
        return "history"

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the settings are in `config.yaml`."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        row = {"step": self._step(), "seconds": round(time.monotonic() - self._began, 2), **metrics}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(as_json(row) + "\n")
