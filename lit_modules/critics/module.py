"""The three critics of makeup removal. With another backbone, also its judge."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_modules.critics.negatives import spoil
from lit_modules.verifier import Verifier
from perceptlab.data.augment import jitter
from perceptlab.media.pixels import from_pixels
from perceptlab.metrics.identification import across
from perceptlab.metrics.verification import ErrorCurve
from perceptlab.networks.backbones import (
    Backbone,
    face_backbone,
    prepared,
    resized,
    trained_layers,
    weights_name,
)
from perceptlab.networks.frozen import Frozen, Stored, unwrapped
from perceptlab.networks.weights import checked_hash, describe_weights, find_weights
from perceptlab.runs.borrowing import Borrowed, is_run
from perceptlab.runs.export_spec import Export, Graph, example_pictures, face_input
from perceptlab.runs.task import Task, one_cycle


class Critics(Task):
    """Says of a face whether it is bare (A) and a valid photo (B), and embeds who it is (C).

    Args:
        people: The people it is trained on.
        backbone: The trunk: `vgg16-pool3`, `vgg16-pool4`, `vgg16`, `vgg16-fc7`, or any timm model.
        weights: `vgg-face`, `imagenet`, `random`, or a file.
        input_size: The side that the trunk sees. By default, that of its weights.
        train_from: The first layer to train; `head` freezes the whole trunk, and null none of it.
        identity: C, as a verifier run or face weights. By default it is the trunk's own features.
        negatives: The spoilt pictures that B learns from, as a share of each batch.
        lr: The peak learning rate of the heads.
        backbone_lr: That of the trunk.
    """

    from_data = ("people",)
    compilable = ("backbone",)
    calibrated_on = ("bare", "valid", "identity", "spoilt")

    def __init__(
        self,
        people: Sequence[str] = (),
        backbone: str = "vgg16-fc7",
        weights: str = "vgg-face",
        input_size: int | None = None,
        train_from: str | None = "head",
        identity: str | None = None,
        negatives: float = 0.25,
        lr: float = 1e-3,
        backbone_lr: float = 1e-4,
        _weights_hash: str | None = None,
        _identity_hash: str | None = None,
        _identity_backbone: str | None = None,
        _verifier: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        network = Backbone(backbone, input_size)
        self.backbone, _weights_hash = prepared(network, weights, train_from, _weights_hash)
        self.identity: Callable[[Tensor], Tensor] | None = None
        if identity and (_verifier or is_run(identity)):
            self.identity = verifier = Borrowed(Verifier, _verifier or identity)
            _verifier = verifier.blueprint
        elif _identity_backbone:  # its weights are in the checkpoint
            self.identity = Stored(Backbone(_identity_backbone))
        elif identity:
            embedder = face_backbone(path := find_weights(identity))
            if _identity_hash or describe_weights(identity):
                self.identity = Frozen(embedder)
                _identity_hash = checked_hash(embedder, _identity_hash, path)
            else:
                self.identity, _identity_backbone = Stored(embedder), embedder.name
        self.save_hyperparameters()
        features, self.input_size = network.count_features(), network.size
        self.heads = nn.Sequential(nn.Dropout(0.3), nn.Linear(features, 2))
        self.thresholds: dict[str, float] = {}  # set by validation

    def forward(self, faces: Tensor) -> dict[str, Tensor]:
        """The logits `bare` and `valid`, and the `identity` embedding, from one trunk pass."""
        features = self._features(faces)
        bare, valid = self.heads(features).float().unbind(1)
        identity = self.identity(faces) if self.identity else features
        return {"bare": bare, "valid": valid, "identity": identity.float()}

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        faces, real = jitter(resized(batch["face"], self.input_size), 1.0), len(batch["face"])
        if negatives := math.ceil(self.hparams["negatives"] * real):
            faces = torch.cat([faces, spoil(faces[:negatives])])
        bare, valid = self.heads(self._features(faces)).float().unbind(1)
        target = 0.05 + 0.9 * batch["bare"].float()  # the public sets' labels are not all right
        losses = {"bare": F.binary_cross_entropy_with_logits(bare[:real], target)}
        if negatives:
            losses["valid"] = (
                F.softplus(-valid[:real]).mean() + F.softplus(valid[real:]).mean()
            ) / 2
        self.log_losses(losses)
        return torch.stack(list(losses.values())).sum()

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        outputs = self(batch["face"])
        if self.hparams["negatives"]:
            with torch.random.fork_rng([]):  # the same negatives on every device and process
                torch.default_generator.manual_seed(int(batch["id"][0]))
                negatives = spoil(batch["face"].cpu().contiguous()).to(self.device)
            outputs["spoilt"] = self.heads(self._features(negatives))[:, 1].float()
        return outputs

    def calibrate(self, rows: dict[str, Tensor], samples: list[Any]) -> None:
        """Give each critic the threshold of equal errors."""
        curves = self.error_curves(rows, samples)
        self.thresholds = {name: curve.equal_error()[1] for name, curve in curves.items()}

    def error_curves(self, said: dict[str, Tensor], photos: list[Any]) -> dict[str, ErrorCurve]:
        """The errors of each critic that has met both kinds of case, given its outputs."""
        people = np.array([photo.label for photo in photos])
        bare, logits = np.array([not photo.made_up for photo in photos]), said["bare"].numpy()
        sides = {
            "bare": (logits[bare], logits[~bare]),
            "same": across(said["identity"].numpy(), people, bare),
        }
        if "spoilt" in said:
            sides["valid"] = said["valid"].numpy(), said["spoilt"].numpy()
        return {name: ErrorCurve(*both) for name, both in sides.items() if all(map(len, both))}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [
            trained_layers(self.backbone, self.hparams["backbone_lr"]),
            {"params": self.heads.parameters()},
        ]
        return self.adam(groups, self.hparams["lr"], weight_decay=0.05)

    def schedule(self, progress: float) -> float:
        return one_cycle(progress)

    def exported(self, data: Any) -> Export:
        options, parts = self.hparams, {"backbone": unwrapped(self.backbone), "heads": self.heads}
        origins = [weights_name(options["backbone"], options["weights"])]
        if isinstance(self.identity, Borrowed):
            verifier = self.identity.model.exported(data)
            parts |= {f"identity.{k}": v for k, v in verifier.graphs["model"].parts.items()}
            origins += verifier.origins
        elif isinstance(self.identity, Frozen | Stored):
            parts["identity"], origins = self.identity.network, [*origins, options["identity"]]
        graph = Graph(
            lambda faces: tuple(self(faces).values()),
            {"faces": example_pictures(data.size)},
            ["bare", "valid", "identity"],
            parts,
        )
        about = face_input(data.size, data.margin, "landmarks") | {"thresholds": self.thresholds}
        about["same"] = "the cosine between two identity embeddings"
        program = Path(__file__).with_name("standalone.py")
        return Export({"model": graph}, about, origins=origins, program=program)

    def probe(self, faces: Tensor) -> dict[str, Tensor]:
        """How far each change moves critics A and C."""
        said = self(from_pixels(faces.flatten(0, 1)))
        bare = said["bare"].sigmoid().view(len(faces), -1)
        identity = F.normalize(said["identity"]).unflatten(0, faces.shape[:2])
        return {
            "bare_change": (bare[:, 1:] - bare[:, :1]).abs(),
            "identity_l2": (identity[:, 1:] - identity[:, :1]).norm(dim=2),
        }

    def get_extra_state(self) -> dict[str, float]:
        return self.thresholds

    def set_extra_state(self, state: dict[str, float]) -> None:
        self.thresholds = state

    def _features(self, faces: Tensor) -> Tensor:
        features = self.backbone(self.speed.laid_out(faces))
        return F.layer_norm(features, features.shape[1:])
