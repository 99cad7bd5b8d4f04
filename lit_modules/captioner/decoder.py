"""An LSTM that says what it sees in the regions of a face."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perceptlab.media.sentences import END


class Sight(NamedTuple):
    """Images as the decoder has them: a `gist`, [B, width], and `regions`, [B, R, width]."""

    gist: Tensor
    regions: Tensor


class Decoder(nn.Module):
    """A language model on an image's gist and on the regions that it attends to for each word.

    Attention comes after the LSTM (Luong et al. 2015), so that a sentence trains in one call. With
    a single region there is nothing to choose, and this is Show and Tell (Vinyals et al. 2015).
    """

    def __init__(
        self, words: int, summary: int, regions: tuple[int, int], width: int, dropout: float
    ) -> None:
        super().__init__()
        self.width, self.dropout = width, nn.Dropout(dropout)
        self.gist = nn.Linear(summary, width)
        self.project = nn.Linear(regions[1], width)
        self.places = nn.Parameter(torch.randn(regions[0], width))
        self.embed = nn.Embedding(words, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.blend = nn.Sequential(nn.Linear(3 * width, width), nn.Tanh())
        self.say = nn.Linear(width, words)

    def look(self, summary: Tensor, regions: Tensor) -> Sight:
        """Take in images, as a `summary` [B, S] and `regions` [B, R, C]."""
        return Sight(self.gist(summary), self.project(self.dropout(regions)) + self.places)

    def start(self, sight: Sight) -> Tensor:
        """The states before the first word, [B, 2 * width]."""
        return sight.gist.new_zeros(sight.gist.shape[0], 2 * self.width, dtype=torch.float32)

    def forward(
        self, sight: Sight, words: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Read K sentences for each image, [B, K, T], on from their states, [B, K, 2 * width].

        Returns:
            The logits of each next word, [B, K, T, words]; the states after the last word; and
            the attention, [B, K, T, R].
        """
        gist = sight.gist[:, None, None].expand(*words.shape, -1)
        inputs = self.dropout(self.embed(words) + gist).flatten(0, 1)
        before = None if state is None else state.flatten(0, 1)[None].split(self.width, 2)
        hidden, after = self._recur(inputs, before and tuple(part.contiguous() for part in before))
        hidden = hidden.unflatten(0, words.shape[:2])
        queries = self.query(hidden).flatten(1, 2)
        attention = (queries @ sight.regions.mT / self.width**0.5).softmax(2)
        seen = (attention @ sight.regions).unflatten(1, words.shape[1:])
        blended = self.blend(self.dropout(torch.cat([hidden, gist, seen], dim=3)))
        return (
            self.say(self.dropout(blended)).float(),
            torch.cat(after, dim=2)[0].unflatten(0, words.shape[:2]),
            attention.unflatten(1, words.shape[1:]),
        )

    def _recur(self, inputs: Tensor, state: Any) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The LSTM, in float32 unless a CPU has bf16 for it. CUDA's autocast would take float16."""
        if inputs.is_cpu and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return self.lstm(inputs, state)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.lstm(inputs.float(), state)

    def step(self, sight: Sight, words: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Read one word of each sentence."""
        logits, state, _ = self(sight, words[..., None], state)
        return logits[:, :, 0], state

    def surprise(self, sight: Sight, sentences: Tensor) -> tuple[Tensor, Tensor]:
        """The negative log probability of sentences [B, K, T], and their lengths with their end."""
        before = F.pad(sentences[..., :-1], (1, 0), value=END)
        counted = F.pad(sentences[..., :-1] != END, (1, 0), value=True)
        logits = self(sight, before)[0].flatten(0, 2)
        each = F.cross_entropy(logits, sentences.flatten(), reduction="none").view_as(sentences)
        return (each * counted).sum(2), counted.sum(2)
