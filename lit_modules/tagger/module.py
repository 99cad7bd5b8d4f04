"""Sound tagging: an ImageNet backbone on mel spectrograms, with any number of labels a clip."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.tagger.windows import AUDIBLE, truth_table
from lit_modules.tagger.augment import add_faint_noise, cut_off, mask, mix, vary_levels
from lit_modules.tagger.inference import RESULTS, Listener
from lit_modules.tagger.network import SoundNetwork
from lit_modules.tagger.transcription import Whisper
from perceptlab.data.module import TaskData
from perceptlab.media.audio import AUDIO_SUFFIXES
from perceptlab.media.spectrograms import FLOOR, Mel
from perceptlab.metrics.tagging import fit_thresholds
from perceptlab.networks.averaging import average_into
from perceptlab.networks.backbones import FeatureMaps, prepare, trained_layers, weights_name
from perceptlab.runs.export_spec import Export, Graph
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import Task, one_cycle


class Tagger(Task):
    """Learns from random windows of clips, and scores a clip by pooling all of its windows.

    Args:
        labels: What it can hear.
        spectrogram: The settings of its mel spectrograms.
        window: The seconds that it hears at once.
        backbone: Any convolutional timm model.
        weights: `imagenet`, `random`, or a file.
        stage: The backbone's last stage that is used. ResNets have 1 to 4.
        train_from: The first layer to train, such as `layer2`; `head` freezes the whole backbone,
            and null none of it.
        head: `fastai`, or `statistics` over time in four registers.
        mixup: The share of training windows that get another window's sound and labels.
        cuts: The share whose sound starts late or stops early.
        masks: The largest share of the frames, and of the bands, that SpecAugment blanks.
        gain: How many dB a training window's level may change.
        noise: Lay faint noise under training windows, and teach that it is no sound.
        rank_weight: The weight of a softmax loss, which ranks a window's labels above the others.
        average: The decay of the running average of the weights, which is the result.
        peak_weight: The share of its best window in a clip's logit. The rest is their mean.
        lr: The peak learning rate of the head.
        backbone_lr: That of the backbone.
        weight_decay: AdamW's.
        asr: The Whisper model of `predict`: a size, a hub repository, a folder, or `none`.
    """

    from_data = ("labels", "spectrogram", "window")
    suffixes = AUDIO_SUFFIXES
    compilable = ("network",)
    calibrated_on = ("logits",)

    def __init__(
        self,
        labels: Sequence[str] = (),
        spectrogram: dict[str, int] | None = None,
        window: int = 2,
        backbone: str = "resnet18",
        weights: str = "imagenet",
        stage: int = -1,
        train_from: str | None = None,
        head: Literal["fastai", "statistics"] = "statistics",
        mixup: float = 0.5,
        cuts: float = 0.3,
        masks: float = 0.15,
        gain: float = 12.0,
        noise: bool = True,
        rank_weight: float = 1.0,
        average: float = 0.99,
        peak_weight: float = 0.5,
        lr: float = 3e-3,
        backbone_lr: float = 1e-3,
        weight_decay: float = 0.01,
        asr: str = "whisper-base",
        _weights_hash: str | None = None,
    ) -> None:
        super().__init__()
        maps = FeatureMaps(backbone, stage=stage)
        _weights_hash = prepare(maps, weights, train_from, _weights_hash)
        maps.fixed_statistics = False  # spectrograms have other statistics than photos
        self.save_hyperparameters()
        self.labels, self.mel = list(labels), Mel(**spectrogram or {})
        self.network = SoundNetwork(maps, head, len(labels)).train()
        self.averaged = copy.deepcopy(self.network).requires_grad_(False)
        self.thresholds = [0.0] * len(labels)  # logits, set by validation

    def forward(self, frames: Tensor) -> Tensor:
        """The logits of windows, [B, frames, bands + 1] as `Mel` gives them."""
        return self.averaged(frames[..., :-1].float())

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        options = self.hparams
        bands = vary_levels(batch["frames"][..., :-1].float(), options["gain"])
        bands, truth = mix(cut_off(bands, options["cuts"]), batch["truth"], options["mixup"])
        if options["noise"]:
            bands, truth = add_faint_noise(bands, truth)
        logits, targets = self.network(mask(bands, options["masks"])), truth.float()
        losses = {
            "tags": F.binary_cross_entropy_with_logits(logits, targets),
            "rank": F.cross_entropy(logits, F.normalize(targets, p=1)) / len(self.labels),
        }
        self.log_losses(losses)
        return losses["tags"] + options["rank_weight"] * losses["rank"]

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.stepping:
            decay = min(self.hparams["average"], self.global_step / (self.global_step + 10))
            average_into(self.averaged, self.network, decay)

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        windows = torch.cat([self(some) for some in batch["frames"].split(64)])
        owners = batch["clip"][:, None].expand_as(windows)
        clips = windows.new_zeros(len(batch["id"]), len(self.labels))
        mean, peak = (
            clips.scatter_reduce(0, owners, windows, how, include_self=False)
            for how in ("mean", "amax")
        )
        return {"logits": mean.lerp(peak, self.hparams["peak_weight"])}

    def calibrate(self, rows: dict[str, Tensor], samples: list[Any]) -> None:
        """Give each label the threshold of its best F1."""
        self.thresholds = fit_thresholds(rows["logits"].numpy(), self.truth(samples)).tolist()

    def truth(self, clips: list[Any]) -> np.ndarray:
        """Whether each clip has each of this model's labels."""
        return truth_table(clips, self.labels).numpy()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        options = self.hparams
        trunk = trained_layers(self.network.backbone, options["backbone_lr"])
        head = {"params": self.network.head.parameters()}
        return self.adam([trunk, head], options["lr"], weight_decay=options["weight_decay"])

    def schedule(self, progress: float) -> float:
        return one_cycle(progress)

    def predict_into(self, journal: Journal) -> None:
        asr = self.hparams["asr"]
        listener = Listener(
            lambda frames: self(frames.to(self.device)),
            self.mel,
            self.hparams["window"],
            self.labels,
            self.thresholds,
            whisper=None if asr == "none" else Whisper(asr, self.device),
        )
        for file in journal.claim(RESULTS):
            with journal.writing(file, live=True) as out:
                stem, echo = out / journal.files[file], len(journal.files) == 1
                journal.problems[file] = listener.describe_file(file, stem, echo)

    def exported(self, data: TaskData) -> Export:
        options, mel = self.hparams, self.mel
        bands = 15 * torch.randn(2, options["window"] * mel.frame_rate, mel.bands) - 30
        graph = Graph(self.averaged, {"bands": bands}, ["logits"], {"network": self.averaged})
        about = {
            "bands": "a window of librosa's melspectrogram, transposed, as 10 log10(max(x, 1e-10))",
            "melspectrogram": mel.for_librosa(),
            "window_seconds": options["window"],
            "window_frames": bands.shape[1],
            "floor_db": FLOOR,
            "audible_db": AUDIBLE,
            "logits": "of a clip: its audible windows' mean, moved to their maximum by peak_weight",
            "peak_weight": options["peak_weight"],
            "thresholds": dict(zip(self.labels, self.thresholds, strict=True)),
        }
        origins = [weights_name(options["backbone"], options["weights"])]
        return Export(
            {"model": graph}, about, self.labels, origins, Path(__file__).with_name("standalone.py")
        )

    def start_from(self, state: dict[str, Any], source: Path) -> None:
        """Keep the other run's head only if it has the same labels."""
        if state.get("_extra_state", {}).get("labels") != self.labels:
            own = self.state_dict()
            state = state | {key: own[key] for key in own if ".backbone." not in key}
        super().start_from(state, source)

    def get_extra_state(self) -> dict[str, Any]:
        return {"labels": self.labels, "thresholds": self.thresholds}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.thresholds = state["thresholds"]
