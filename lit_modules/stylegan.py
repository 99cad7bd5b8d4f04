"""A frozen StyleGAN (Karras et al. 2019, 2020), for the style-mixing study."""

from collections.abc import Sequence

import torch
from torch import Tensor

from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.mixer import StyleMixer
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.runs.export_spec import Export
from perceptlab.runs.task import Task


class StyleGAN(Task):
    """Draws each face under every condition, and measures the changes. It is never trained.

    Args:
        generator: A pickle of NVIDIA's, a rosinality checkpoint, `stylegan2-ffhq`, `stylegan-ffhq`,
            or `random`.
        identity: The face embedder, as weights or a verifier run; null measures no identity.
        inception: Whether to measure the distance in the early layers of InceptionV3.
        truncation: How far w may lie from its average, as ψ.
        conditions: `low`, `high`, `pose`, `coarse`, `flip`, rows such as `4-7`, or columns of
            `ratings`. Effect sizes are against the first.
        strengths: The donor's shares in each mix.
        ratings: A CSV with the column `seed`, and one for each rated attribute.
        steps: Along each attribute, in standard deviations.
    """

    pretrained = True

    def __init__(
        self,
        generator: str = "stylegan2-ffhq",
        identity: str | None = Design.identity,
        inception: bool = True,
        truncation: float = Design.truncation,
        conditions: Sequence[str] = Design.conditions,
        strengths: Sequence[float] = Design.strengths,
        ratings: str | None = None,
        steps: Sequence[float] = Design.steps,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.design = Design(**self.hparams)
        self._placeholder = torch.nn.Parameter(torch.zeros(()))  # DDP refuses a module without any

    def setup(self, stage: str) -> None:
        self.mixer = StyleMixer(self.design, self.speed, self.trainer.strategy.root_device)
        self.mixer.generator.dtype = torch.float32  # as all scores are

    def exported(self, data: TaskData) -> Export:
        raise UserError("A StyleGAN is not trained here, so its own file is all there is to ship.")

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        seeds, donors = batch["data"].T.tolist()
        rows = []
        for trial in map(self.mixer.trial, self.mixer.generator.latents(seeds), donors):
            distances = {name: each.float() for name, each in trial.measured.distances.items()}
            rows.append({"pictures": trial.pictures, **distances})
            if trial.measured.embeddings is not None:
                rows[-1]["embeddings"] = trial.measured.embeddings
        stacked = {key: torch.stack([row[key] for row in rows]).to(self.device) for key in rows[0]}
        return stacked | {"seeds": batch["data"]}
