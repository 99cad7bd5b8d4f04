"""Scoring the captioner's `words`, and showing where it looked."""

from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from sacrebleu import BLEU, CHRF
from torch import Tensor

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer
from perceptlab.console import say
from perceptlab.media.sheets import sheet, stacked, thumbnails
from perceptlab.metrics.attributes import attribute_f1, attributes, true_attributes
from perceptlab.metrics.captions import CiderD, corpus_score, diversity, rouge_l, words
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import mean_with_interval, resampled_weights, with_interval

SHUFFLES = 5
ATTENDED_FACES, ATTENDED_WORDS, THUMBNAIL = 4, 14, 96


class CaptionScores(Scorer):
    """CIDEr-D, BLEU, chrF, ROUGE-L and attribute F1.

    Args:
        shown: How many test faces are kept with their captions and references.
    """

    metrics: ClassVar = {
        "cider_d": MetricInfo("CIDEr-D", "max", headline=True),
        "attribute_f1": MetricInfo("mean F1 of the attributes that captions state", "max"),
        "bleu": MetricInfo("corpus BLEU", "max"),
        "chrf": MetricInfo("corpus chrF", "max"),
        "rouge_l": MetricInfo("ROUGE-L", "max"),
    }
    pictures = ("attention",)

    def __init__(self, shown: int = 48) -> None:
        super().__init__()
        self.shown = shown
        self._sacre = {"bleu": BLEU(tokenize="none", force=True), "chrf": CHRF()}

    def measure(self, outputs: Rows) -> Rows:
        return {"words": outputs["words"], "attention": outputs["attention"].float()}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        texts = [sample.label.split("\n") for sample in report.samples]
        references = [list(map(words, each)) for each in texts]
        truth, ciders = true_attributes(texts), CiderD(references).of_each

        def scored(captions: list[str]) -> dict[str, float]:
            said = list(map(words, captions))
            scores = {
                "cider_d": float(np.mean(ciders(captions))),
                **{name: corpus_score(m, said, references) for name, m in self._sacre.items()},
                "rouge_l": float(np.mean(list(map(rouge_l, said, references)))),
            }
            each = attribute_f1(np.array(list(map(attributes, captions))), truth)
            mean = {"attribute_f1": float(np.mean(list(each.values())))} if each else {}
            return scores | mean | {f"attribute_f1/{name}": f1 for name, f1 in each.items()}

        model = self.model  # whose validation tries all of its searches
        chosen = model.searches.index(model.search) if report.split == "val" else 0
        captions = list(map(model.vocabulary.decode, rows["words"][:, chosen].tolist()))
        scores = scored(captions)
        if report.split == "val":
            return scores

        scores |= mean_with_interval("cider_d", ciders(captions))
        if "attribute_f1" in scores:
            said = np.array(list(map(attributes, captions)))
            draws = (attribute_f1(said, truth, w) for w in resampled_weights(range(len(said))))
            resampled = [np.mean(list(draw.values())) for draw in draws]
            scores |= with_interval("attribute_f1", scores["attribute_f1"], resampled)
        shuffled = [scored(_deranged(captions, seed)) for seed in range(SHUFFLES)]
        for name in [name for name in shuffled[0] if "/" not in name]:
            scores[f"{name}_shuffled"] = float(np.mean([each[name] for each in shuffled]))
        columns = {"caption": captions, "references": [" | ".join(each) for each in texts]}
        report.per_sample("captions", columns | {"cider_d": ciders(captions)})
        self._show(report, rows, columns)
        return scores | diversity(list(map(words, captions)))

    def _show(self, report: Report, rows: Rows, columns: dict[str, list[str]]) -> None:
        signatures = [str(metric.get_signature()) for metric in self._sacre.values()]
        report.table("signatures", {"metric": list(self._sacre), "signature": signatures})
        say(f"BLEU     {signatures[0]}\nchrF     {signatures[1]}\nSearch   {self.model.search}")
        ids = rows["id"][: max(self.shown, 1)].tolist()
        faces = thumbnails(report.data.splits["test"][ids]["data"], THUMBNAIL)
        shown = {name: column[: len(ids)] for name, column in columns.items()}
        pictures = [Image.fromarray(face.numpy()) for face in faces]
        report.table("faces", {"face": pictures, **shown}, private=True)
        if rows["attention"].shape[2] > 1:
            some = zip(faces[:ATTENDED_FACES], rows["words"][:, 0], rows["attention"], strict=False)
            report.picture("attention", stacked([self._attended(*one) for one in some]))

    def _attended(self, face: Tensor, sentence: Tensor, attention: Tensor) -> Image.Image:
        """The face under each word, lit where the decoder looked."""
        said = [self.model.vocabulary.words[word] for word in sentence[:ATTENDED_WORDS] if word]
        grid = round(attention.shape[1] ** 0.5)
        maps = attention[: len(said)].view(-1, 1, grid, grid)
        maps = F.interpolate(maps / maps.amax((2, 3), keepdim=True), THUMBNAIL, mode="bicubic")
        lit = face * (0.25 + 0.75 * maps.clamp(0, 1).permute(0, 2, 3, 1))
        return sheet(lit[None].to(torch.uint8), said)


def _deranged(captions: list[str], seed: int) -> list[str]:
    """The captions in an order that gives no image its own."""
    order = np.random.default_rng(seed).permutation(len(captions))
    return [captions[i] for i in np.roll(order, 1)[np.argsort(order)]]
