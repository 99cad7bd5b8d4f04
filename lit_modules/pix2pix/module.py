"""Image-to-image translation with a conditional GAN (Isola et al. 2017)."""

from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_modules.pix2pix.discriminators import Discriminator, PatchGAN, ProjectedGAN
from lit_modules.pix2pix.inference import translate_files
from lit_modules.pix2pix.published_unet import read_published_unet
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.media.images import IMAGE_SUFFIXES
from perceptlab.media.pixels import to_pixels
from perceptlab.networks.unet import UNet
from perceptlab.networks.weights import load_into
from perceptlab.runs.adversarial import AdversarialTask
from perceptlab.runs.export_spec import PICTURES, Export, Graph, example_pictures
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import Task, linear_decay


class Pix2Pix(AdversarialTask):
    """A U-Net that learns to turn one picture into another. The defaults are the paper's.

    Args:
        size: The side of the pictures it is trained on.
        weights: `random`, or a generator of junyanz/pytorch-CycleGAN-and-pix2pix, such as
            latest_net_G.pth, which then sets `width` and `depth`.
        width: The channels of the generator's first layer.
        depth: How often the generator halves the picture.
        dropout: The share dropped in its inner layers while it trains.
        statistics: What batch norm uses after training: each image's own statistics, as it did
            at batch size 1, or the running ones.
        discriminator: The paper's 70 x 70 PatchGAN on input and output, or heads on the output's
            frozen ResNet18 features, which learn far sooner.
        discriminator_width: The channels of its first layer.
        discriminator_depth: The PatchGAN's halvings, or the stages of the ResNet.
        l1_weight: The weight of the L1 distance to the target.
        feature_weight: The weight of the L1 distance between what the discriminator sees of the
            output and of the target.
        lr: The learning rate of both networks.
        decay_from: The share of training after which it falls linearly to zero.
        full_size: Have `predict` work at each picture's own size, instead of at `size`.
    """

    from_data = ("size",)
    suffixes = IMAGE_SUFFIXES
    compilable = ("generator", "discriminator")
    graphed = True

    def __init__(
        self,
        size: int = 256,
        weights: str = "random",
        width: int = 64,
        depth: int = 8,
        dropout: float = 0.5,
        statistics: Literal["image", "running"] = "image",
        discriminator: Literal["patchgan", "projected"] = "patchgan",
        discriminator_width: int = 64,
        discriminator_depth: int = 3,
        l1_weight: float = 100.0,
        feature_weight: float = 0.0,
        lr: float = 2e-4,
        decay_from: float = 0.5,
        full_size: bool = False,
    ) -> None:
        super().__init__()
        published = None if weights == "random" else read_published_unet(weights)
        if published:
            width, depth, self.pretrained = published.width, published.depth, True
        if size % 2**depth:
            raise UserError(
                f"A generator of --model.depth {depth} needs a --data.size that is a multiple "
                f"of {2**depth}, and {size} is not."
            )
        self.save_hyperparameters(ignore="weights")
        self.size, self.depth, self.full_size = size, depth, full_size
        self.l1_weight, self.feature_weight = l1_weight, feature_weight
        self.lr, self.decay_from = lr, decay_from

        self.generator = UNet(width, depth, dropout, per_image=statistics == "image")
        kind = PatchGAN if discriminator == "patchgan" else ProjectedGAN
        self.discriminator: Discriminator = kind(discriminator_width, discriminator_depth)
        self.generator.apply(_initialise)
        if discriminator == "patchgan":
            self.discriminator.apply(_initialise)
        if published:
            load_into(self.generator, published.state, weights)

    def forward(self, images: Tensor) -> Tensor:
        """Translate [B, 3, H, W] in [-1, 1]."""
        return self.generator(images)

    def update(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        discriminator_optimizer, generator_optimizer = self.trainer.optimizers
        judge = self.discriminator
        source, target = batch["input"], batch["target"]
        output = self.generator(source)
        real, fake = judge.see(source, target), judge.see(source, output)

        judge.requires_grad_(True)
        detached = [view.detach() for view in fake]
        discriminator_loss = (
            _loss(judge(real), real=True) + _loss(judge(detached), real=False)
        ) / 2
        self.descend(discriminator_optimizer, discriminator_loss)

        judge.requires_grad_(False)
        adversarial, l1 = _loss(judge(fake), real=True), F.l1_loss(output, target)
        generator_loss = adversarial + self.l1_weight * l1
        if self.feature_weight:
            distances = torch.stack([F.l1_loss(a, b) for a, b in zip(fake, real, strict=True)])
            generator_loss = generator_loss + self.feature_weight * distances.mean()
        self.descend(generator_optimizer, generator_loss)
        return {"discriminator": discriminator_loss, "adversarial": adversarial, "l1": l1}

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        pictures = {
            "input": batch["input"],
            "output": self(batch["input"]),
            "target": batch["target"],
        }
        return {name: to_pixels(images) for name, images in pictures.items()}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        networks = self.discriminator, self.generator
        return [
            self.adam(network.parameters(), self.lr, betas=(0.5, 0.999)) for network in networks
        ]

    def schedule(self, progress: float) -> float:
        return linear_decay(progress, self.decay_from)

    def predict_into(self, journal: Journal) -> None:
        size = None if self.full_size else self.size
        translate_files(self.generator, journal, size, multiple=2**self.depth)

    def exported(self, data: TaskData) -> Export:
        inputs = {"input": example_pictures(self.size)}
        graph = Graph(self.generator, inputs, ["output"], {"generator": self.generator})
        about = {"input": PICTURES, "resize": "bicubic", "size": self.size, "output": PICTURES}
        critic = ["resnet18"] if isinstance(self.discriminator, ProjectedGAN) else []
        program = Path(__file__).with_name("standalone.py")
        return Export({"model": graph}, about, origins=critic, program=program)


class Pix2PixResults(Task):
    """Pictures that some other program has translated, passed on to be scored."""

    pretrained = True

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        return {name: batch[name] for name in ("input", "output", "target")}


def _loss(logits: list[Tensor], real: bool) -> Tensor:
    """The cross-entropy of calling every patch real, or fake, summed over the scales."""
    return torch.stack([F.softplus(-x.float() if real else x.float()).mean() for x in logits]).sum()


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
        nn.init.normal_(layer.weight, mean=float(isinstance(layer, nn.BatchNorm2d)), std=0.02)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
