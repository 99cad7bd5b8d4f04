"""Probing a face model with generated faces in which one kind of feature changes."""

from pathlib import Path

import torch
from lightning import LightningModule, Trainer
from PIL import Image
from torch import Tensor

from perceptlab.callbacks.mixing import histograms
from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.mixer import StyleMixer
from perceptlab.console import track
from perceptlab.data.module import TaskData
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.media.images import write_image
from perceptlab.media.sheets import sheet, thumbnails
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.metrics.verification import ErrorCurve
from perceptlab.networks.stylegan.files import generator_key
from perceptlab.speed import Speed
from perceptlab.storage import made_once, short_hash

CONDITIONS = ("low", "high", "pose", "flip")
NAMES = ("original", *CONDITIONS)
MOST_PIXELS, AT_ONCE = 256, 4


class StyleProbe(Scorer):
    """Logs the task's `probe` measures under each condition, on the same faces every time.

    `probe_NAME_auc` is the chance that a measure is larger after a change of identity (`high`)
    than after one of colouring (`low`).

    Args:
        generator: A StyleGAN's file or name.
        faces: How many.
    """

    def __init__(self, generator: str, faces: int = 24) -> None:
        super().__init__()
        self._design = Design(generator=generator, identity=None, conditions=CONDITIONS)
        self._count = faces
        self._faces: Tensor | None = None
        try:
            self._key = generator_key(generator)
        except UserError as error:
            raise UserError(f"{error} To go without the probe, pass --probe null.") from error

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        if not hasattr(pl_module, "probe"):
            raise UserError(f"--probe is for face tasks, and {type(pl_module).__name__} is none.")
        if self._faces is None:
            count = 2 if trainer.fast_dev_run else self._count
            with torch.random.fork_rng([]):
                self._faces = self._decoded(trainer.datamodule, count, trainer.strategy.root_device)

    def measure(self, outputs: Rows) -> Rows:
        return {}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        model, faces = self.model, self._faces
        assert faces is not None
        with torch.random.fork_rng([]), model.trainer.precision_plugin.forward_context():
            parts = [model.probe(some.to(model.device)) for some in faces.split(AT_ONCE)]
        scores: dict[str, float] = {}
        measured = {}
        for measure in parts[0]:
            values = torch.cat([part[measure] for part in parts]).float().cpu().numpy()
            measured[measure] = by_condition = dict(zip(CONDITIONS, values.T, strict=True))
            for name in CONDITIONS:
                scores |= mean_with_interval(f"probe_{measure}_{name}", by_condition[name])
            curve = ErrorCurve(by_condition["high"], by_condition["low"])
            scores[f"probe_{measure}_auc"] = curve.auc()
        if report.split == "test":
            report.plot("probe", histograms(measured))
            report.picture("probe_faces", sheet(thumbnails(faces[:6], 96), NAMES), private=False)
        return scores

    def _decoded(self, data: TaskData, count: int, device: torch.device) -> Tensor:
        """The faces as the task reads its photos: uint8 [faces, 1 + conditions, H, W, 3]."""
        folder = made_once(
            data.cache / "probes" / short_hash(self._key, CONDITIONS, count),
            lambda folder: self._render(folder, count, device),
        )
        samples = [
            Sample(str(face), (folder / f"{face}-{name}.png",))
            for face in range(count)
            for name in NAMES
        ]
        decoded = data.decode(samples, "test")
        names = [sample.name for sample in decoded.samples]
        whole = [i for i, name in enumerate(names) if names.count(name) == len(NAMES)]
        if not whole:
            raise UserError(
                f"No face is found in the pictures of the probe {self._design.generator}."
            )
        return decoded[whole]["data"].unflatten(0, (-1, len(NAMES)))

    def _render(self, folder: Path, count: int, device: torch.device) -> None:
        # In float32, whoever fills the cache.
        mixer = StyleMixer(self._design, Speed(fast=False), device)
        size = min(mixer.generator.size, MOST_PIXELS)
        for face, z in enumerate(track(mixer.generator.latents(range(count)), "Drawing probes")):
            pictures = mixer.draw(z, [(condition, count + face) for condition in mixer.conditions])
            for name, picture in zip(NAMES, thumbnails(pictures, size), strict=True):
                write_image(folder / f"{face}-{name}.png", Image.fromarray(picture.numpy()))
