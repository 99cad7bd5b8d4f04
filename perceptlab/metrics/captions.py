"""Scores of captions against any number of references, all under one normalisation."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from sacrebleu.metrics.base import Metric

from perceptlab.media.sentences import PUNCTUATION, tokens
from perceptlab.metrics.attributes import COLOURS, WORDS, attributes, true_attributes
from perceptlab.metrics.samples import Ids, SampleMetric

Words = Sequence[str]
ORDERS, SIGMA = (1, 2, 3, 4), 6.0  # CIDEr-D's n-grams, and the width of its length penalty
BETA = 1.2  # ROUGE-L's weight on recall


def words(text: str) -> list[str]:
    """A text's `tokens` in lower case, without punctuation, and parted at hyphens."""
    return [token for token in tokens(text.lower().replace("-", " ")) if token not in PUNCTUATION]


class CiderD:
    """CIDEr-D (Vedantam et al. 2015), with n-grams weighted by their rarity in the references."""

    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        images = Counter(
            gram for texts in references for gram in {g for text in texts for g in _grams(text)}
        )
        self._unseen = math.log(max(1, len(references)))
        self._rarity = {gram: self._unseen - math.log(count) for gram, count in images.items()}
        self._references = references

    def __call__(self, image: int, captions: Sequence[Words]) -> list[float]:
        """The score of each caption as one of that image."""
        references = [(len(text), *self._vector(text)) for text in self._references[image]]
        scores = []
        for caption in captions:
            (weights, norms), total = self._vector(caption), 0.0
            for length, theirs, their_norms in references:
                cosines = sum(
                    min(weight, theirs[gram]) * theirs[gram] / norm
                    for gram, weight in weights.items()
                    if gram in theirs and (norm := norms[len(gram)] * their_norms[len(gram)])
                )
                total += cosines * math.exp(-((len(caption) - length) ** 2) / (2 * SIGMA**2))
            scores.append(10 * total / len(ORDERS) / len(references))
        return scores

    def of_each(self, captions: Sequence[str]) -> list[float]:
        """The scores of one caption for each image."""
        return [self(image, [words(caption)])[0] for image, caption in enumerate(captions)]

    def _vector(self, text: Words) -> tuple[dict[tuple[str, ...], float], dict[int, float]]:
        weights = {g: n * self._rarity.get(g, self._unseen) for g, n in _grams(text).items()}
        squares = dict.fromkeys(ORDERS, 0.0)
        for gram, weight in weights.items():
            squares[len(gram)] += weight * weight
        return weights, {order: math.sqrt(square) for order, square in squares.items()}


class CiderDScore(SampleMetric):
    """The mean CIDEr-D of captions, with the rarity of n-grams among all references so far."""

    higher_is_better = True
    columns = ("captioned",)  # the bytes of a JSON line for each image, as states must be tensors

    def update(
        self, preds: Sequence[str], target: Sequence[Sequence[str] | str], ids: Ids = None
    ) -> None:
        """Add a caption for each image, and each image's reference or list of them."""
        references = [[texts] if isinstance(texts, str) else list(texts) for texts in target]
        if isinstance(preds, str) or len(preds) != len(references) or not all(references):
            raise ValueError("CIDEr-D needs a list of captions, and references for each of them.")
        lines = "".join(json.dumps(image) + "\n" for image in zip(preds, references, strict=True))
        self.keep(len(preds), ids, torch.tensor(np.frombuffer(lines.encode(), np.uint8)))

    def score(self, *columns: np.ndarray) -> float:
        lines = columns[0].tobytes().splitlines()
        images = [json.loads(lines[i]) for i in self.each_once(len(lines))]
        cider = CiderD([list(map(words, references)) for _, references in images])
        return float(np.mean(cider.of_each([caption for caption, _ in images])))


class Reward:
    """What self-critical training raises: CIDEr-D, less `cost` for each attribute that is wrong."""

    def __init__(self, references: Sequence[Sequence[str]], cost: float) -> None:
        self._cider = CiderD([list(map(words, texts)) for texts in references])
        self._truth, self._cost = true_attributes(references), cost

    def __call__(self, image: int, captions: Sequence[str]) -> list[float]:
        wrong = (np.array(list(map(attributes, captions))) != self._truth[image]).sum(1)
        return (self._cider(image, list(map(words, captions))) - self._cost * wrong).tolist()


def changes(before: str, after: str) -> dict[str, float]:
    """How a caption differs from another: by 1 - ROUGE-L, in hair colours, and in the rest."""
    differs = np.not_equal(attributes(before), attributes(after))
    colour = np.isin(list(WORDS), COLOURS)
    return {
        "caption_change": 1 - rouge_l(words(after), [words(before)]),
        "colour_changes": float(differs[colour].sum()),
        "other_changes": float(differs[~colour].sum()),
    }


def rouge_l(caption: Words, references: Sequence[Words]) -> float:
    """The F-score of the best precision and the best recall of a common subsequence."""
    common = [_longest_common(caption, reference) for reference in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(caption)
    recall = max(length / len(text) for length, text in zip(common, references, strict=True))
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def corpus_score(
    metric: Metric, captions: Sequence[Words], references: Sequence[Sequence[Words]]
) -> float:
    """A sacrebleu score. It takes references by stream, with None where an image has no more."""
    streams = itertools.zip_longest(*([" ".join(text) for text in texts] for texts in references))
    return metric.corpus_score([" ".join(text) for text in captions], list(streams)).score


def diversity(captions: Sequence[Words]) -> dict[str, float]:
    """The share of captions that differ, the number of words in use, and the mean length."""
    return {
        "distinct_captions": len(set(map(tuple, captions))) / len(captions),
        "distinct_words": len({word for caption in captions for word in caption}),
        "caption_length": float(np.mean([len(caption) for caption in captions])),
    }


def _grams(text: Words) -> Counter[tuple[str, ...]]:
    return Counter(tuple(text[i : i + n]) for n in ORDERS for i in range(len(text) - n + 1))


def _longest_common(first: Words, second: Words) -> int:
    row = [0] * (len(second) + 1)
    for word in first:
        above, row = row, [0]
        for j, other in enumerate(second):
            row.append(above[j] + 1 if word == other else max(above[j + 1], row[j]))
    return row[-1]
