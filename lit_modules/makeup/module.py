"""Makeup removal: WGAN-GP (Gulrajani et al. 2017), guided by three frozen critics."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import get_total_norm

from lit_modules.critics import Critics
from lit_modules.makeup.acceptance import PER_COSINE, VERDICTS, remove_until_accepted
from lit_modules.makeup.cosmetics import Cosmetics
from lit_modules.makeup.generator import Remover
from lit_modules.makeup.inference import retouch_files
from lit_modules.makeup.wasserstein import WassersteinCritic, gradient_penalty
from perceptlab.data.augment import jitter
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.media.faces import FaceFinder
from perceptlab.media.images import IMAGE_SUFFIXES
from perceptlab.media.pixels import from_pixels, to_pixels
from perceptlab.networks.averaging import average_into
from perceptlab.networks.backbones import resized
from perceptlab.networks.weights import find_weights
from perceptlab.runs.adversarial import AdversarialTask
from perceptlab.runs.borrowing import Borrowed
from perceptlab.runs.export_spec import PICTURES, Export, Graph, example_pictures
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import linear_decay

CONTROLS = {
    "copy": lambda faces: faces,
    "blur": lambda faces: resized(resized(faces, faces.shape[-1] // 4), faces.shape[-1]),
    "desaturate": lambda faces: faces.mean(1, keepdim=True).expand_as(faces),
}


class Makeup(AdversarialTask):
    """A U-Net that gives back the same face, pose and expression, bare.

    Args:
        people: The people it is trained on.
        size: The side of the aligned faces.
        margin: Their margin, or None if photos are not aligned.
        critics: A finished `critics` run. Without it, one is trained first.
        judge: Another, which only scores the results. Without it, one is trained first.
        width: The channels of the generator's first layer.
        depth: How often it halves the picture.
        residual: Draw only the change within the face, and compare with the paired photo only the
            colours of eyes and lips. Otherwise draw the whole face, and compare all its pixels.
        noise: Feed the generator noise instead of faces.
        critic_width: The channels of the Wasserstein critic's first layer.
        critic_steps: Its steps for each of the generator's. Each takes its own part of the batch.
        penalty_weight: The weight of its gradient penalty.
        wasserstein_weight: The weight of its score in the generator's loss.
        bare_weight: That of critic A.
        valid_weight: That of critic B.
        identity_weight: That of critic C.
        pair_weight: That of the distance to the paired bare photo.
        restore_weight: That of the L1 distance to a bare photo, of the output for that same photo
            with makeup painted on, or with none.
        lr: The learning rate of both networks.
        decay_from: The share of training after which it falls linearly to zero.
        average: The decay of the running average of the generator's weights, which is the result.
        most_passes: The limit of the acceptance loop.
        control: Score one of these in place of the generator.
    """

    from_data = ("people", "size", "margin")
    suffixes = IMAGE_SUFFIXES
    compilable = ("generator",)

    def __init__(
        self,
        people: Sequence[str] = (),
        size: int = 96,
        margin: float | None = 0.0,
        critics: str | None = None,
        judge: str | None = None,
        width: int = 32,
        depth: int = 4,
        residual: bool = True,
        noise: bool = False,
        critic_width: int = 32,
        critic_steps: int = 1,
        penalty_weight: float = 10.0,
        wasserstein_weight: float = 0.05,
        bare_weight: float = 0.35,
        valid_weight: float = 0.05,
        identity_weight: float = 3.0,
        pair_weight: float = 10.0,
        restore_weight: float = 35.0,
        lr: float = 2e-3,
        decay_from: float = 0.5,
        average: float = 0.99,
        most_passes: int = 3,
        control: Literal["copy", "blur", "desaturate"] | None = None,
        _blueprints: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        sources = _blueprints or {"critics": critics, "judge": judge}
        if not (sources["critics"] and sources["judge"]):
            raise UserError("Name a trained makeup run, or give --model.critics and --model.judge.")
        if size % 2 ** max(depth, 4) or min(most_passes, critic_steps) < 1:
            raise UserError(
                f"--data.size must be a multiple of {2 ** max(depth, 4)}, and "
                f"--model.most_passes and --model.critic_steps at least 1."
            )
        self.critics, self.judge = (
            Borrowed(Critics, sources[name]) for name in ("critics", "judge")
        )
        if critics and (missing := set(VERDICTS) - self.critics.model.thresholds.keys()):
            raise UserError(
                f"These critics have no calibrated threshold for: {', '.join(missing)}."
            )
        _blueprints = {"critics": self.critics.blueprint, "judge": self.judge.blueprint}
        self.save_hyperparameters(ignore=["critics", "judge"])
        self.generator = Remover(size, width, depth, residual)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        self.cosmetics = Cosmetics(size)
        self.wasserstein = WassersteinCritic(size, critic_width)

    def forward(self, faces: Tensor) -> dict[str, Tensor]:
        """Run the acceptance loop on aligned faces, [B, 3, size, size] in [-1, 1]."""
        options = self.hparams
        generator = CONTROLS.get(options["control"], self.averaged)
        source = self._noise_for(faces) if options["noise"] else faces
        passes = 1 if options["noise"] else options["most_passes"]
        return remove_until_accepted(
            source, generator, self.critics, self.critics.model.thresholds, passes
        )

    def update(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        critic_optimizer, generator_optimizer = self.trainer.optimizers
        options, critic = self.hparams, self.wasserstein
        sources = torch.randn_like(batch["input"]) if options["noise"] else batch["input"]
        columns = sources, batch["target"], batch["paired"]
        parts = list(zip(*(x.chunk(options["critic_steps"]) for x in columns), strict=True))

        critic.requires_grad_(True)
        for step, (faces, bare, _) in enumerate(parts, 1):
            with torch.set_grad_enabled(step == len(parts)):  # the generator learns from the last
                outputs, restored = self._generate(faces, bare)
            penalty, slope = gradient_penalty(critic, bare, outputs)
            real, fake = critic(torch.cat([bare, outputs.detach()])).float().chunk(2)
            distance = real.mean() - fake.mean()
            self.descend(critic_optimizer, options["penalty_weight"] * penalty - distance)

        critic.requires_grad_(False)
        faces, bare, paired = parts[-1]
        losses = {
            "wasserstein": -critic(outputs).float().mean(),
            **self._critic_losses(outputs, faces),
            "pair": (self.generator.pair_gaps(outputs, faces, bare) * paired).mean(),
            "restore": F.l1_loss(restored, bare),
        }
        weighted = [options[f"{name}_weight"] * loss for name, loss in losses.items()]
        self.descend(generator_optimizer, torch.stack(weighted).sum())
        if self.stepping:
            average_into(self.averaged, self.generator, options["average"])

        return losses | {
            "distance": distance,
            "penalty": penalty,
            "slope": slope,
            "generator_gradient": _gradient_norm(self.generator),
            "critic_gradient": _gradient_norm(critic),
        }

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        result = self(batch["input"])
        target = batch["target"] * batch["paired"][:, None, None, None]  # grey if there is none
        pictures = {"input": batch["input"], "output": result["output"], "target": target}
        pixels = {name: to_pixels(faces) for name, faces in pictures.items()}
        return {**result, **pixels, "made_up": ~batch["bare"]}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        networks = self.wasserstein, self.generator
        return [
            self.adam(net.parameters(), self.hparams["lr"], betas=(0.5, 0.9)) for net in networks
        ]

    def schedule(self, progress: float) -> float:
        return linear_decay(progress, self.hparams["decay_from"])

    def setup(self, stage: str) -> None:
        super().setup(stage)
        splits = [split for name, split in self.data.splits.items() if name != "train"]
        held_out = {person for split in splits for person in split.labels}
        for name, borrowed in {"critics": self.critics, "judge": self.judge}.items():
            if stage == "fit" and (known := held_out.intersection(borrowed.blueprint["people"])):
                raise UserError(
                    f"--model.{name} was trained on {len(known)} people that this run holds out, "
                    f"such as {min(known)}. Leave the option out to train one on this split."
                )

    def predict_into(self, journal: Journal) -> None:
        finder = None if self.hparams["margin"] is None else FaceFinder(find_weights("yunet"))
        retouch_files(journal, finder, self, mask=(4 * self.averaged.face).clamp(max=1))

    def exported(self, data: TaskData) -> Export:
        critics = self.critics.model.exported(data)
        inputs = {"faces": example_pictures(self.hparams["size"])}
        graphs = {
            "model": Graph(self.averaged, inputs, ["output"], {"generator": self.averaged}),
            "critics": critics.graphs["model"],
        }
        loop = "pass each output through the model again until it meets all three thresholds"
        about = {"output": PICTURES, "loop": loop, "most_passes": self.hparams["most_passes"]}
        about = critics.preprocessing | about | {"per_cosine": PER_COSINE}
        if self.hparams["noise"]:  # no program can draw PyTorch's noise without it
            about["faces"] = f"for the model, standard normal noise; for the critics, {PICTURES}"
        program = None if self.hparams["noise"] else Path(__file__).with_name("standalone.py")
        return Export(graphs, about, origins=critics.origins, program=program)

    def probe(self, faces: Tensor) -> dict[str, Tensor]:
        """How well critic C finds each changed face kept, and how much of it is redrawn."""
        inputs = from_pixels(faces[:, 1:].flatten(0, 1))
        outputs = self(inputs)["output"]
        before, after = (self.critics(side)["identity"] for side in (inputs, outputs))
        measures = {
            "identity_cosine": F.cosine_similarity(before, after),
            "change": 127.5 * (outputs - inputs).abs().mean((1, 2, 3)),
        }
        return {name: values.view(len(faces), -1) for name, values in measures.items()}

    def _generate(self, faces: Tensor, bare: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for made-up faces and, if a loss needs them, for painted ones."""
        if not self.hparams["restore_weight"]:
            return self.generator(faces), bare
        outputs, restored = self.generator(torch.cat([faces, self.cosmetics(bare)])).chunk(2)
        return outputs, restored

    def _critic_losses(self, outputs: Tensor, faces: Tensor) -> dict[str, Tensor]:
        """The critics see input and output jittered alike, so no fixed pattern can fool them."""
        if not any(self.hparams[f"{name}_weight"] for name in ("bare", "valid", "identity")):
            return {}
        both = jitter(torch.cat([outputs, faces], dim=1), strength=0.5)
        after, before = self.critics(both[:, :3]), self.critics(both[:, 3:].detach())
        return {
            "bare": F.softplus(-after["bare"]).mean(),
            "valid": F.softplus(-after["valid"]).mean(),
            "identity": 1 - F.cosine_similarity(after["identity"], before["identity"]).mean(),
        }

    @staticmethod
    def _noise_for(faces: Tensor) -> Tensor:
        """Noise that is the same at every validation."""
        seeds = to_pixels(faces).sum((1, 2, 3)).tolist()
        draws = [
            torch.randn(faces.shape[1:], generator=torch.Generator().manual_seed(s)) for s in seeds
        ]
        return torch.stack(draws).to(faces.device)


def _gradient_norm(network: torch.nn.Module) -> Tensor:
    return get_total_norm([p.grad for p in network.parameters() if p.grad is not None])
