"""Face verification: an embedding whose cosine says whether two photos show one person."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_modules.verifier.inference import embed_files
from lit_modules.verifier.margins import class_means, margin_loss, whitening
from perceptlab.callbacks.embedders import FaceEmbedder
from perceptlab.data.augment import jitter
from perceptlab.data.faces import FaceCrop
from perceptlab.data.module import TaskData
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.media.images import IMAGE_SUFFIXES
from perceptlab.media.pixels import from_pixels
from perceptlab.metrics.verification import Comparisons, unit
from perceptlab.networks.backbones import (
    Backbone,
    prepared,
    resized,
    trained_layers,
    weights_name,
    with_mirror,
)
from perceptlab.networks.frozen import unwrapped
from perceptlab.networks.weights import state_hash
from perceptlab.runs.export_spec import Export, Graph, example_pictures, face_input
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import Task, one_cycle


class Verifier(Task):
    """A backbone and an embedding head, trained with a margin loss and perhaps a teacher.

    Args:
        people: The people it is trained on.
        size: The side of the face crops.
        margin: Their margin, or None if photos are not aligned.
        framing: How they are framed.
        backbone: `vgg16`, `vgg16-pool4`, `vgg16-fc7`, `facenet`, or any timm model.
        weights: `vgg-face`, `facenet-vggface2`, `facenet-casia-webface`, `imagenet`, `random`, or
            a file.
        input_size: The side that the backbone sees. By default, that of its weights.
        trims: The views of a crop that are averaged, each as the share cut from every side. A
            backbone is trained on the first.
        subtract_image_mean: Centre each picture's colours on their own mean.
        train_from: The first layer to train, such as `conv4_1`; `head` freezes the whole backbone,
            and null none of it.
        head: `none`; `whitening`, which starts as a closed-form fit to the training people; or
            `projection`, a new layer of `dimensions` outputs.
        dimensions: The length of a projection's embedding. A teacher's must be as long.
        shrinkage: How gentle whitening is.
        mirror: Average each face's features with its mirror image's.
        loss: The kind of margin loss.
        loss_margin: Its margin.
        teacher: A face embedder (weights, or a verifier run) whose embeddings are imitated.
        teacher_weight: The weight of the cosine distance to them.
        augment: The strength of changes in pose and light. A frozen backbone sees none.
        lr: The peak learning rate of the head.
        backbone_lr: That of the backbone.
    """

    from_data = ("people", "size", "margin", "framing")
    suffixes = IMAGE_SUFFIXES
    compilable = ("backbone",)
    calibrated_on = ("embedding",)
    embeds_faces = True

    def __init__(
        self,
        people: Sequence[str] = (),
        size: int = 160,
        margin: float | None = None,
        framing: Literal["landmarks", "box"] = "box",
        backbone: str = "vgg16",
        weights: str = "vgg-face",
        input_size: int | None = None,
        trims: Sequence[float] = (0.0,),
        subtract_image_mean: bool = False,
        train_from: str | None = None,
        head: Literal["none", "whitening", "projection"] = "projection",
        dimensions: int = 512,
        shrinkage: float = 30.0,
        mirror: bool = True,
        loss: Literal["arcface", "cosface"] = "cosface",
        loss_margin: float = 0.2,
        teacher: str | None = None,
        teacher_weight: float = 100.0,
        augment: float = 1.0,
        lr: float = 1e-3,
        backbone_lr: float = 1e-4,
        _weights_hash: str | None = None,
    ) -> None:
        super().__init__()
        network = Backbone(backbone, input_size, subtract_image_mean)
        self.backbone, _weights_hash = prepared(network, weights, train_from, _weights_hash)
        self.save_hyperparameters()
        self.frozen = train_from == "head"
        self.pretrained = weights != "random" and head != "projection"
        features, self.input_size = network.count_features(), network.size
        self.head = _head(head, features, dimensions)
        length = dimensions if head == "projection" else features
        self.centres = nn.Parameter(F.normalize(torch.randn(len(people), length)))
        self.threshold: float | None = None  # set by validation
        self._fixed: dict[str, Tensor] = {}  # a frozen backbone's features, by split
        self._taught: Tensor | None = None

    def forward(self, faces: Tensor) -> Tensor:
        """Embed aligned faces, [B, 3, H, W] in [-1, 1]. Compare the embeddings by their cosine."""
        return self.head(self._features(faces))

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        options = self.hparams
        if self.frozen:
            embeddings = self._embed(batch, "train")
        else:
            faces = self._view(from_pixels(batch["data"]), options["trims"][0])
            embeddings = self.head(
                self.backbone(self.speed.laid_out(jitter(faces, options["augment"])))
            )
        loss = margin_loss(
            embeddings, self.centres, batch["label"], options["loss"], options["loss_margin"]
        )
        losses = {"margin": loss}
        if self._taught is not None:
            losses["teacher"] = (
                1 - F.cosine_similarity(embeddings, self._taught[batch["id"]]).mean()
            )
            loss = loss + options["teacher_weight"] * losses["teacher"]
        self.log_losses(losses)
        return loss

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        return {"embedding": self._embed(batch, "val" if self.trainer.validating else "test")}

    def calibrate(self, rows: dict[str, Tensor], samples: list[Sample]) -> None:
        """Take the threshold of equal errors."""
        people = np.array([sample.label for sample in samples])
        if 2 <= len(set(people)) < len(people):
            comparisons = Comparisons.steady(unit(rows["embedding"].numpy()), people)
            self.threshold = comparisons.curve.equal_error()[1]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trunk = trained_layers(self.backbone, self.hparams["backbone_lr"])
        head = {"params": [*self.head.parameters(), self.centres]}
        return self.adam([trunk, head], self.hparams["lr"])

    def schedule(self, progress: float) -> float:
        return one_cycle(progress)

    def on_train_start(self) -> None:
        """Compute what never changes and, before the first step, start the head from it."""
        options, labels = self.hparams, self.data.splits["train"].label_ids
        if self.frozen and self.speed.fast:
            self._fixed = {
                split: self._split_features(split).to(self.device) for split in ("train", "val")
            }
        guide = None  # embeddings whose means are good first centres
        if options["head"] == "whitening" and self.global_step == 0:
            features = self._fixed["train"].cpu() if self._fixed else self._split_features("train")
            weight, bias = whitening(features, labels, options["shrinkage"])
            self.head.load_state_dict({"weight": weight, "bias": bias})
            guide = F.linear(features, weight, bias)
        if options["teacher"]:
            teacher = FaceEmbedder(options["teacher"])
            features = self.data.features("train", teacher, teacher.key, self.device)
            if features.shape[1] != self.centres.shape[1]:
                raise UserError(
                    f"This teacher needs a projection of --model.dimensions {features.shape[1]}."
                )
            guide = F.linear(features, *whitening(features, labels, options["shrinkage"]))
            self._taught = guide.to(self.device)
        if guide is not None and self.global_step == 0:
            self.centres.data.copy_(F.normalize(class_means(F.normalize(guide), labels)))

    def on_train_end(self) -> None:
        self._fixed, self._taught = {}, None

    def predict_into(self, journal: Journal) -> None:
        crop = FaceCrop(self.hparams["size"], self.hparams["margin"], self.hparams["framing"])
        embed_files(journal, crop, lambda x: self(from_pixels(x.to(self.device))), self.threshold)

    def prediction(self, file: Path, stem: Path, out: Path) -> np.ndarray:
        with np.load(out / "embeddings.npz") as stored:
            return stored["embeddings"][stored["files"] == str(file)][0]

    def exported(self, data: TaskData) -> Export:
        options = self.hparams
        graph = Graph(
            lambda faces: F.normalize(self(faces)),
            {"faces": example_pictures(options["size"])},
            ["embedding"],
            {"backbone": unwrapped(self.backbone), "head": self.head},
        )
        about = face_input(options["size"], options["margin"], options["framing"])
        about["embedding"] = "of length 1; a dot product from the threshold up means one person"
        origins = [weights_name(options["backbone"], options["weights"]), options["teacher"]]
        about["threshold"], program = self.threshold, Path(__file__).with_name("standalone.py")
        return Export({"model": graph}, about, origins=origins, program=program)

    def probe(self, faces: Tensor) -> dict[str, Tensor]:
        """How far each change moves the embedding."""
        embeddings = F.normalize(self(from_pixels(faces.flatten(0, 1))).float())
        by_face = embeddings.unflatten(0, faces.shape[:2])
        return {"embedding_l2": (by_face[:, 1:] - by_face[:, :1]).norm(dim=2)}

    def start_from(self, state: dict[str, Any], source: Path) -> None:
        super().start_from({**state, "centres": self.centres}, source)  # the people may be others

    def get_extra_state(self) -> dict[str, float]:
        return {} if self.threshold is None else {"threshold": self.threshold}

    def set_extra_state(self, state: dict[str, float]) -> None:
        self.threshold = state.get("threshold")

    def _embed(self, batch: dict[str, Tensor], split: str) -> Tensor:
        if split in self._fixed:
            return self.head(self._fixed[split][batch["id"]])
        return self(from_pixels(batch["data"]))

    def _view(self, faces: Tensor, trim: float) -> Tensor:
        edge = round(trim * faces.shape[-1])
        return self.speed.laid_out(resized(F.pad(faces, [-edge] * 4), self.input_size))

    def _features(self, faces: Tensor) -> Tensor:
        network = partial(with_mirror, self.backbone) if self.hparams["mirror"] else self.backbone
        return torch.stack(
            [network(self._view(faces, trim)) for trim in self.hparams["trims"]]
        ).mean(0)

    def _split_features(self, split: str) -> Tensor:
        view = [self.hparams[name] for name in ("trims", "mirror", "subtract_image_mean")]
        key = state_hash(unwrapped(self.backbone)), self.input_size, view
        return self.data.features(split, lambda x: self._features(from_pixels(x)), key, self.device)


def _head(kind: str, features: int, dimensions: int) -> nn.Module:
    if kind == "projection":
        return nn.Sequential(
            nn.LayerNorm(features, elementwise_affine=False),
            nn.Linear(features, dimensions, bias=False),
            nn.BatchNorm1d(dimensions),
        )
    if kind == "whitening":
        head = nn.Linear(features, features)
        head.load_state_dict({"weight": torch.eye(features), "bias": torch.zeros(features)})
        return head
    return nn.Identity()
