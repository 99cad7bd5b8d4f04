"""Where a scorer's pictures and tables go: the run folder, and the loggers if they may."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning import Trainer
from lightning.pytorch.loggers import WandbLogger
from PIL import Image

from perceptlab.data.module import TaskData
from perceptlab.media.audio import Sound
from perceptlab.media.images import write_image
from perceptlab.storage import write_rows
from perceptlab.tracking.loggers import log_picture, may_upload

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Columns = Mapping[str, Sequence[Any]]


class Report:
    """The outlet for one scorer on one split.

    Attributes:
        data: The data module.
        samples: The scored samples, one for each row.
        complete: Whether they are the whole split.
    """

    def __init__(self, trainer: Trainer, split: str, ids: Sequence[int]) -> None:
        self._trainer, self.split = trainer, split
        self._folder = Path(trainer.default_root_dir)
        self.data: TaskData = trainer.datamodule
        self.samples: list[Any] = [self.data.splits[split].samples[i] for i in ids]
        self.complete = len(ids) == len(self.data.splits[split]) and not trainer.fast_dev_run

    def picture(self, name: str, image: Image.Image, private: bool = True) -> None:
        """Keep a picture. One made from the user's data is `private`: uploaded only on request."""
        step = "" if self.split == "test" else f"_{self._trainer.global_step:07}"
        write_image(self._folder / "media" / f"{self.split}_{name}{step}.png", image)
        for logger in self._trainer.loggers:
            log_picture(logger, f"{self.split}/{name}", image, self._trainer.global_step, private)

    def plot(self, name: str, figure: "Figure") -> None:
        """Keep a plot that shows none of the user's data."""
        figure.savefig(png := io.BytesIO(), format="png", dpi=100)
        self.picture(name, Image.open(png).convert("RGB"), private=False)

    def table(self, name: str, columns: Columns, private: bool = False) -> None:
        """Keep a table as CSV, and the pictures and sounds in it as files. Validation has none."""
        if self.split != "test":
            return
        rows = [
            [
                self._stored(cell, f"media/test_{name}/{number}_{column}")
                for column, cell in zip(columns, row, strict=True)
            ]
            for number, row in enumerate(zip(*columns.values(), strict=True), 1)
        ]
        write_rows(self._folder / f"test_{name}.csv", columns, rows)
        for logger in self._loggers(private):
            logger.log_table(
                f"test/{name}_table", list(columns), [list(map(self._logged, row)) for row in rows]
            )

    def per_sample(self, name: str, columns: Columns) -> None:
        """Keep a table with a row for each sample. Their names make it private."""
        self.table(name, {"sample": [s.name for s in self.samples], **columns}, private=True)

    def _stored(self, cell: Any, stem: str) -> Any:
        if isinstance(cell, Image.Image):
            write_image(self._folder / f"{stem}.png", cell)
            return Path(f"{stem}.png")
        if isinstance(cell, Sound):
            cell.save(self._folder / f"{stem}.wav")
            return Path(f"{stem}.wav")
        return cell

    def _logged(self, cell: Any) -> Any:
        if not isinstance(cell, Path):
            return cell
        import wandb

        return (wandb.Audio if cell.suffix == ".wav" else wandb.Image)(str(self._folder / cell))

    def _loggers(self, private: bool) -> list[WandbLogger]:
        return [
            logger
            for logger in self._trainer.loggers
            if isinstance(logger, WandbLogger) and (not private or may_upload(logger))
        ]
