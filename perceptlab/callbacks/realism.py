"""How much the set of outputs looks like the set of targets."""

from typing import ClassVar

from lightning import LightningModule, Trainer
from torch import Tensor

from perceptlab.callbacks.pixels import TARGETS
from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.console import say
from perceptlab.errors import UserError
from perceptlab.metrics.distributions import frechet_distance, kid_shares
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.networks.features import Dinov2Features, FidFeatures


class Kid(Scorer):
    """The kernel distance on DINOv2 features, which is unbiased even on small sets."""

    metrics: ClassVar = {
        "kid_dinov2": MetricInfo(
            "kernel distance to real pictures, on DINOv2", "min", headline=True, depends=TARGETS
        )
    }

    def __init__(self) -> None:
        super().__init__()
        self._features = Dinov2Features()
        self._targets: dict[int, Tensor] | None = None  # kept from one validation to the next

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._targets = {} if stage == "fit" and pl_module.speed.fast else None  # type: ignore[union-attr]

    def measure(self, outputs: Rows) -> Rows:
        known = {} if self._targets is None else self._targets
        first = int(outputs["id"][0])
        if first not in known:
            known[first] = self._features(outputs["target"]).cpu()
        return {"fake": self._features(outputs["output"]), "real": known[first]}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        if len(rows["id"]) < 2:
            say("KID is left out: it needs two pictures or more.")
            return {}
        shares = kid_shares(rows["fake"], rows["real"]).tolist()
        report.per_sample("kid", {"kid_dinov2": shares})
        return mean_with_interval("kid_dinov2", shares)


class Fid(Scorer):
    """Standard FID on the test split, left out with a note if its weights cannot be had.

    It is biased upwards on small sets: compare it only at equal `test/n`.
    """

    metrics: ClassVar = {
        "fid": MetricInfo("Fréchet Inception distance", "min", headline=True, depends=TARGETS)
    }
    splits = ("test",)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._features: FidFeatures | None = None
        try:
            self._features = FidFeatures() if stage == "test" else None
        except UserError as error:
            say(f"FID is left out. {error}")

    def measure(self, outputs: Rows) -> Rows:
        if self._features is None:
            return {}
        return {name: self._features(outputs[name]) for name in ("output", "target")}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        if self._features is None or len(rows["id"]) < 2:
            return {}
        return {"fid": frechet_distance(rows["output"], rows["target"])}
