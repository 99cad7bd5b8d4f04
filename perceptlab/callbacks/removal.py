"""Scoring makeup removal, by models that the generator never trained against."""

from typing import Any, ClassVar, cast

import numpy as np
import torch
import torch.nn.functional as F
from lightning import LightningModule, Trainer
from torch import Tensor

from perceptlab.callbacks.critics import photo_facts
from perceptlab.callbacks.embedders import FaceEmbedder
from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.callbacks.verification import pairs_behind
from perceptlab.console import say
from perceptlab.media.pixels import from_pixels
from perceptlab.metrics.distributions import kid
from perceptlab.metrics.identification import across
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval, resampled_weights, with_interval
from perceptlab.metrics.verification import ErrorCurve
from perceptlab.networks.features import Dinov2Features

SIDES = ("input", "output")
VERDICTS = ("bare", "valid", "same")  # the step's outputs that say which critics were content


class Removal(Scorer):
    """How much makeup the judge still sees, what else has changed, and how the loop went."""

    metrics: ClassVar = {
        "removal": MetricInfo(
            "share of the makeup that the judge no longer sees", 1, headline=True
        ),
        "removal_error": MetricInfo("distance of removal from 1", "min"),
        "sharpness": MetricInfo("the output's detail over the input's", 1),
        "accepted": MetricInfo("share of outputs that all critics accept", "max"),
        "bare_change": MetricInfo("pixel change of bare faces, of 255", "min"),
    }

    def measure(self, outputs: Rows) -> Rows:
        before, after = (self.model.judge(from_pixels(outputs[side]))["bare"] for side in SIDES)
        change = outputs["output"].float() - outputs["input"].float()
        return {
            "judge_before": before.sigmoid(),
            "judge_after": after.sigmoid(),
            "judged_bare": before >= self.model.judge.model.thresholds.get("bare", 0),
            "sharpness": detail(outputs["output"]) / detail(outputs["input"]).clamp(min=1e-6),
            "change": change.abs().mean((1, 2, 3)),
            **{name: outputs[name] for name in ("passes", "accepted", *VERDICTS)},
        }

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        people, bare = photo_facts(report)
        found = {name: values.numpy() for name, values in rows.items() if name != "id"}
        report.per_sample(
            "removal", {"made_up": (~bare).tolist(), **{k: v.tolist() for k, v in found.items()}}
        )
        if bare.all() or not bare.any():
            say("The removal scores are left out: they need photos with and without makeup.")
            return {}

        def closed(weights: np.ndarray) -> float:
            return removal(found["judge_before"], found["judge_after"], bare, weights)

        share = closed(np.ones(len(people)))
        scores = with_interval("removal", share, list(map(closed, resampled_weights(people))))
        scores["removal_error"] = abs(1 - share)
        scores["judge_accuracy"] = float(np.mean(found["judged_bare"] == bare))
        for name in ("sharpness", "accepted"):
            scores |= mean_with_interval(name, found[name][~bare], people[~bare])
        scores |= mean_with_interval("bare_change", found["change"][bare], people[bare])
        scores |= {name: float(found[name][~bare].mean()) for name in ("passes", *VERDICTS)}
        return scores | {"people_trained_on": self._count_known(report)}

    def _count_known(self, report: Report) -> int:
        trained_on = {
            *self.model.critics.blueprint["people"],
            *self.model.judge.blueprint["people"],
        }
        trained_on |= set(self.model.hparams["people"])
        known = {p.label for p in report.samples if p.aliases & trained_on}
        if known and report.split == "test":
            say(f"Warning: the models were trained on {len(known)} of the people scored here.")
        return len(known)


class KeptIdentity(Scorer):
    """Whether the output is the same person, and is easier to verify against their bare photos.

    Args:
        embedder: Face weights or a verifier run. It should not be critic C, or C's teacher.
    """

    metrics: ClassVar = {
        "identity_cosine": MetricInfo(
            "likeness of input and output to a face embedder", "max", headline=True
        ),
        "eer_after": MetricInfo("equal error rate across makeup, after its removal", "min"),
    }
    splits = ("test",)

    def __init__(self, embedder: str = "facenet-vggface2") -> None:
        super().__init__()
        self._name, self._embedder = embedder, FaceEmbedder(embedder)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        critics = cast(Any, pl_module).critics.blueprint
        verifier = critics["_verifier"] or {}
        behind_c = {
            critics["identity"] or critics["weights"],
            verifier.get("weights"),
            verifier.get("teacher"),
        }
        self._independent = self._name not in behind_c

    def measure(self, outputs: Rows) -> Rows:
        return {side: self._embedder(outputs[side]) for side in SIDES}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        people, bare = photo_facts(report)
        if bare.all():
            return {}
        if not self._independent:
            say(f"Warning: {self._name} is critic C or was its teacher, so it is no fair judge.")
        cosines = F.cosine_similarity(rows["input"], rows["output"]).numpy()
        report.per_sample("identity", {"cosine": cosines.tolist()})
        scores = mean_with_interval("identity_cosine", cosines[~bare], people[~bare])
        scores["identity_independent"] = int(self._independent)
        cleaned = torch.where(torch.from_numpy(bare)[:, None], rows["input"], rows["output"])
        for name, embeddings in {"eer_before": rows["input"], "eer_after": cleaned}.items():
            genuine, impostor = across(embeddings.numpy(), people, bare)
            if len(genuine) and len(impostor):
                curve = ErrorCurve(genuine, impostor)
                scores |= {name: curve.equal_error()[0], **pairs_behind(name, curve, report)}
        return scores


class BareRealism(Scorer):
    """KID on DINOv2 features against the real bare photos: of the outputs, and of their inputs."""

    metrics: ClassVar = {
        "kid_dinov2": MetricInfo(
            "kernel distance to real bare faces, on DINOv2", "min", depends=["data.size"]
        )
    }
    splits = ("test",)

    def __init__(self) -> None:
        super().__init__()
        self._features = Dinov2Features()

    def measure(self, outputs: Rows) -> Rows:
        features, made_up = self._features(outputs["input"]), outputs["made_up"]
        cleaned = features.clone()
        if made_up.any():
            cleaned[made_up] = self._features(outputs["output"][made_up])
        return {"input": features, "output": cleaned}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        _, bare = photo_facts(report)
        if min(bare.sum(), (~bare).sum()) < 2:
            return {}
        real = rows["input"][bare]
        return {
            "kid_dinov2": kid(rows["output"][~bare], real),
            "kid_dinov2_inputs": kid(rows["input"][~bare], real),
        }


def detail(pixels: Tensor) -> Tensor:
    """The high-frequency energy of each of uint8 [B, H, W, 3]: its grey Laplacian's mean square."""
    laplacian = torch.tensor([[[[0.0, 1, 0], [1, -4, 1], [0, 1, 0]]]], device=pixels.device)
    return F.conv2d(pixels.float().mean(3)[:, None], laplacian).square().mean((1, 2, 3))


def removal(before: np.ndarray, after: np.ndarray, bare: np.ndarray, weights: np.ndarray) -> float:
    """The share that outputs close of the gap in bare probability from inputs to bare photos."""
    if not (weights[bare].any() and weights[~bare].any()):
        return np.nan
    start, end = (np.average(x[~bare], weights=weights[~bare]) for x in (before, after))
    gap = np.average(before[bare], weights=weights[bare]) - start
    return float((end - start) / gap) if gap else np.nan
