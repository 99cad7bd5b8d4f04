"""Describing a face: pretrained encoders, an attention LSTM, and a tuned beam search."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.captioner import CaptionerData
from lit_modules.captioner.beam_search import Search, sample, search_all
from lit_modules.captioner.concepts import Concepts
from lit_modules.captioner.decoder import Decoder, Sight
from lit_modules.captioner.inference import describe_files
from lit_modules.captioner.regions import Regions
from perceptlab.data.faces import FaceCrop
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.media.images import IMAGE_SUFFIXES
from perceptlab.media.sentences import END, Vocabulary
from perceptlab.metrics.attributes import WORDS, attributes
from perceptlab.metrics.captions import CiderD, Reward, changes, words
from perceptlab.networks.backbones import FeatureMaps, prepared, trained_layers, weights_name
from perceptlab.networks.frozen import unwrapped
from perceptlab.networks.weights import state_hash
from perceptlab.runs.export_spec import Export, Graph, face_input
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import Task, one_cycle

TRIED = {"beams": (2, 5), "block": (2, 3), "penalty": (0.5, 0.75, 1.0, 1.25)}
SAMPLES, CRITICAL_LR = 5, 0.15  # of self-critical training: captions an image, and share of `lr`


class Captioner(Task):
    """Learns descriptions word by word, and then from the scores of its own (Rennie et al. 2017).

    Args:
        vocabulary: The words that it knows.
        length: The most words of a caption.
        size: The side of the face crops.
        margin: Their margin, or None if photos are not aligned.
        backbone: `dinov2-small`, any timm model, or null for the face embedder alone.
        weights: The backbone's: `imagenet` for its usual ones, `random`, or a file.
        input_size: The side that the backbone sees. By default, that of its weights.
        train_from: Its first layer to train, such as `blocks.10`; `head` freezes all of it.
        face: The weights of FaceNet as a second encoder, or null for none.
        face_train_from: FaceNet's first layer to train, such as `repeat_3`.
        grid: The regions along each side, which the decoder attends to. With 1 it has no choice.
        concepts: How many common words are read off the features, beside the attributes. With
            null the decoder sees the features themselves.
        ridge: The regularisation of that reading.
        width: The size of the LSTM.
        dropout: The decoder's.
        critical_from: The share of training after which it is self-critical.
        words_weight: The weight that the loss on descriptions has from then on.
        truth_weight: What a wrong attribute takes from a caption's CIDEr-D there.
        beams: The width of the search. Where this or the next two are null, validation sets them.
        block: No run of so many words is said twice. 0 allows all.
        penalty: The power of its length that a caption's log probability is divided by.
        lr: The peak learning rate of the decoder.
        backbone_lr: That of the encoders.
        weight_decay: AdamW's.
    """

    from_data = ("vocabulary", "length", "size", "margin")
    suffixes = IMAGE_SUFFIXES
    compilable = ("encoder",)
    calibrated_on = ("words",)
    data: CaptionerData

    def __init__(
        self,
        vocabulary: Sequence[str] = (),
        length: int = 30,
        size: int = 224,
        margin: float | None = None,
        backbone: str | None = "dinov2-small",
        weights: str = "imagenet",
        input_size: int | None = None,
        train_from: str | None = "head",
        face: str | None = "facenet-vggface2",
        face_train_from: str | None = "head",
        grid: int = 4,
        concepts: int | None = 150,
        ridge: float = 1.0,
        width: int = 256,
        dropout: float = 0.4,
        critical_from: float = 0.75,
        words_weight: float = 0.5,
        truth_weight: float = 0.25,
        beams: int | None = None,
        block: int | None = None,
        penalty: float | None = None,
        lr: float = 3e-3,
        backbone_lr: float = 1e-5,
        weight_decay: float = 0.1,
        _hashes: Sequence[str | None] = (None, None),
    ) -> None:
        super().__init__()
        if not (backbone or face) or min(grid, width, 1 if beams is None else beams) < 1:
            raise UserError(
                "The captioner needs --model.backbone or --model.face, and --model.grid, "
                "--model.width and --model.beams of at least 1."
            )
        encoders = []
        if backbone:
            maps = FeatureMaps(backbone, input_size)
            encoders.append(prepared(maps, weights, train_from, _hashes[0]))
        if face:
            encoders.append(prepared(FeatureMaps("facenet"), face, face_train_from, _hashes[-1]))
        _hashes = [known for _, known in encoders]
        self.save_hyperparameters()
        self.vocabulary = Vocabulary(vocabulary)
        self.encoder = Regions([network for network, _ in encoders], grid)
        summary = channels = sum(self.encoder.channels)
        self.concepts = None
        if concepts is not None:
            summary = len(WORDS) + min(concepts, len(vocabulary))
            self.concepts = Concepts(grid**2, self.encoder.channels, summary)
            channels = self.concepts.attended
        self.decoder = Decoder(len(self.vocabulary), summary, (grid**2, channels), width, dropout)
        given = {"beams": beams, "block": block, "penalty": penalty}
        choices: list[Any] = [TRIED[k] if value is None else [value] for k, value in given.items()]
        self.searches = [Search(*choice) for choice in itertools.product(*choices)]
        self.search = self.searches[0]  # set by validation
        self._left_out = torch.empty(0)  # what each training image's concepts change by without it

    def forward(self, pixels: Tensor) -> list[str]:
        """Describe aligned faces, uint8 [B, size, size, 3]."""
        sentences = self._search(self.encoder(pixels), [self.search])["words"][:, 0]
        return [self.vocabulary.decode(words) for words in sentences.tolist()]

    def see(self, features: Tensor, left_out: Tensor | float = 0.0) -> Sight:
        """The decoder's view of the encoder's output."""
        if self.concepts is None:
            regions = F.layer_norm(features.float(), features.shape[2:])
            return self.decoder.look(regions.mean(1), regions)
        concepts, regions = self.concepts(features)
        return self.decoder.look(concepts + left_out, regions)

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> Tensor:
        left_out = self._left_out[batch["id"]] if self.concepts else 0.0
        sight = self.see(self._features(batch), left_out)
        surprise, lengths = self.decoder.surprise(sight, batch["words"][:, None])
        losses = {"words": surprise.sum() / lengths.sum()}
        loss = losses["words"]
        if self.progress >= self.hparams["critical_from"]:
            critical, losses["reward"] = self._self_critical(sight, batch["id"].tolist())
            loss = critical + self.hparams["words_weight"] * loss
        self.log_losses(losses)
        return loss

    def _self_critical(self, sight: Sight, ids: list[int]) -> tuple[Tensor, Tensor]:
        """Make the sampled captions that beat their image's mean reward more likely."""
        decoder = self.decoder.eval()
        decoder.lstm.train()  # which has no dropout; cuDNN gives gradients only so
        with torch.no_grad():
            step = partial(decoder.step, sight)
            sampled = sample(step, decoder.start(sight), self.hparams["length"], SAMPLES)
        texts = [list(map(self.vocabulary.decode, each)) for each in sampled.tolist()]
        rewards = torch.tensor(list(map(self._reward, ids, texts)), device=self.device)
        surprise, lengths = decoder.surprise(sight, sampled)
        decoder.train()
        advantages = rewards - rewards.mean(1, keepdim=True)
        return 3 * (surprise * advantages).sum() / lengths.sum(), rewards.mean()

    def validation_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Tensor]:
        searches = self.searches if self.trainer.validating else [self.search]
        return self._search(self._features(batch), searches)

    def predict_step(self, batch: dict[str, Tensor], batch_idx: int) -> dict[str, Any]:
        outputs = super().predict_step(batch, batch_idx)
        return outputs | {
            "caption": list(map(self.vocabulary.decode, outputs["words"][:, 0].tolist()))
        }

    def calibrate(self, rows: dict[str, Tensor], samples: list[Any]) -> None:
        """Choose the search with the best CIDEr-D."""
        cider = CiderD([list(map(words, photo.references)) for photo in samples])
        scores = [
            cider(image, [words(self.vocabulary.decode(sentence)) for sentence in tried])
            for image, tried in enumerate(rows["words"].tolist())
        ]
        self.search = self.searches[np.mean(scores, axis=0).argmax()]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        options = self.hparams
        groups = [trained_layers(net, options["backbone_lr"]) for net in self.encoder.networks]
        groups.append({"params": self.decoder.parameters()})
        return self.adam(groups, options["lr"], weight_decay=options["weight_decay"])

    def schedule(self, progress: float) -> float:
        switch = self.hparams["critical_from"]
        if progress < switch:
            return one_cycle(progress / min(switch, 1))
        return CRITICAL_LR * one_cycle((progress - switch) / (1 - switch))

    def setup(self, stage: str) -> None:
        """Have the loaders use this model's words, and serve the features of frozen encoders."""
        self.data.served, self.data.encoding = {}, (self.vocabulary, self.hparams["length"])
        if self.speed.fast and not any(p.requires_grad for p in self.encoder.parameters()):
            splits = ("train", "val") if stage == "fit" else ("test",) if stage == "test" else ()
            self.data.served = {split: self._split_features(split) for split in splits}

    def on_train_start(self) -> None:
        references = self.data.references("train")
        self._reward = Reward(references, self.hparams["truth_weight"])
        if self.concepts and self.global_step == 0:
            truth = torch.stack([self._concepts_in(texts) for texts in references])
            features = self._split_features("train")
            self._left_out = self.concepts.fit(features, truth, self.hparams["ridge"])
        self._left_out = self._left_out.to(self.device)

    def predict_into(self, journal: Journal) -> None:
        crop = FaceCrop(self.hparams["size"], self.hparams["margin"], "box")
        describe_files(journal, crop, lambda pixels: self(pixels.to(self.device)))

    def exported(self, data: TaskData) -> Export:
        options, decoder = self.hparams, self.decoder
        pixels = torch.randint(256, (2, options["size"], options["size"], 3), dtype=torch.uint8)
        sight = self.see(self.encoder(pixels))
        encoders = {f"encoder{i}": unwrapped(net) for i, net in enumerate(self.encoder.networks)}
        parts = {**encoders, "concepts": self.concepts or torch.nn.Identity(), "decoder": decoder}

        def step(gist: Tensor, regions: Tensor, word: Tensor, state: Tensor) -> list[Tensor]:
            found = decoder.step(Sight(gist, regions), word[:, None], state[:, None])
            return [each[:, 0] for each in found]

        inputs = sight._asdict() | {"word": torch.tensor([END, 2]), "state": decoder.start(sight)}
        graphs = {
            "model": Graph(
                lambda x: self.see(self.encoder(x)), {"faces": pixels}, sight._fields, parts
            ),
            "decoder": Graph(step, inputs, ["logits", "next_state"], {"decoder": decoder}),
        }
        about = face_input(options["size"], options["margin"], "box") | {
            "faces": "RGB as uint8, [batch, height, width, 3]",
            "decoder": "start from word 0 and a state of zeros; word 0 ends; never choose word 1",
            "search": self.search._asdict() | {"length": options["length"]},
            "spelling": self.vocabulary.spelling(),
        }
        backbone = options["backbone"] and weights_name(options["backbone"], options["weights"])
        program = Path(__file__).with_name("standalone.py")
        return Export(graphs, about, self.vocabulary.words, [backbone, options["face"]], program)

    def probe(self, faces: Tensor) -> dict[str, Tensor]:
        """How much each change alters the caption, its hair colours, and its other attributes."""
        captions, each = self(faces.flatten(0, 1)), faces.shape[1]
        found = [changes(captions[i - i % each], text) for i, text in enumerate(captions)]
        return {
            name: torch.tensor([change[name] for change in found]).view(-1, each)[:, 1:]
            for name in found[0]
        }

    def start_from(self, state: dict[str, Any], source: Path) -> None:
        """Keep what the other run learnt of words only if it has the same ones."""
        if state.get("_extra_state", {}).get("vocabulary") != self.vocabulary.words:
            own = self.state_dict()
            parts = ("decoder.embed", "decoder.say", "decoder.gist", "concepts")
            state = state | {key: own[key] for key in own if key.startswith(parts)}
        super().start_from(state, source)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if "optimizer_states" in checkpoint:
            checkpoint["left_out"] = self._left_out

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._left_out = checkpoint.get("left_out", self._left_out)

    def get_extra_state(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary.words, "search": self.search._asdict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        given = {name: self.hparams[name] for name in TRIED if self.hparams[name] is not None}
        self.search = Search(**state["search"] | given)

    def _search(self, features: Tensor, searches: list[Search]) -> dict[str, Tensor]:
        """In float32, where a caption does not depend on its batch."""
        with torch.autocast(self.device.type, enabled=False):
            decoder, sight = self.decoder, self.see(features)
            step = partial(decoder.step, sight)
            words = search_all(step, decoder.start(sight), self.hparams["length"], searches)
            attention = decoder(sight, F.pad(words[:, :1, :-1], (1, 0), value=END))[2]
        return {"words": words, "attention": attention[:, 0]}

    def _features(self, batch: dict[str, Tensor]) -> Tensor:
        return batch["features"] if "features" in batch else self.encoder(batch["data"])

    def _split_features(self, split: str) -> Tensor:
        device, networks = self.trainer.strategy.root_device, map(unwrapped, self.encoder.networks)
        key = [(state_hash(network), network.size) for network in networks], self.encoder.grid
        return self.data.features(split, self.encoder.to(device), key, device)

    def _concepts_in(self, texts: list[str]) -> Tensor:
        """The share of an image's descriptions that have each attribute, and each common word."""
        common = range(2, len(self.vocabulary))[: self.hparams["concepts"]]
        said = (set(self.vocabulary.encode(text)) for text in texts)
        rows = [attributes(t) + [w in s for w in common] for t, s in zip(texts, said, strict=True)]
        return torch.tensor(rows).float().mean(0)
