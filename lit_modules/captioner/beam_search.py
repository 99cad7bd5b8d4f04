"""Beam search and sampling, for a whole batch at once."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from perceptlab.media.sentences import END, UNKNOWN

Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From the last words [B, K] and their states [B, K, S] to logits [B, K, V] and new states."""


class Search(NamedTuple):
    """The settings of a `beam_search`."""

    beams: int
    block: int
    penalty: float


def search_all(step: Step, state: Tensor, length: int, searches: Sequence[Search]) -> Tensor:
    """[B, searches, length]. Neighbours that differ only in their penalty share one search."""
    found = [
        beam_search(step, state, length, beams, block, [search.penalty for search in alike])
        for (beams, block), alike in itertools.groupby(searches, lambda search: search[:2])
    ]
    return torch.cat(found, dim=1)


def beam_search(
    step: Step, state: Tensor, length: int, beams: int, block: int, penalties: Sequence[float]
) -> Tensor:
    """Each image's best sentence for each penalty, as [B, penalties, length], filled with `END`.

    A sentence scores its log probability over its length, with its end, to the power of the
    penalty. No run of `block` words occurs twice in it, unless `block` is 0.
    """
    count, device = len(state), state.device
    each, powers = torch.arange(count, device=device)[:, None], state.new_tensor(penalties)
    state, scores = state[:, None], state.new_zeros(count, 1)
    words = torch.full((count, 1, 1), END, device=device)
    best = torch.full((count, len(penalties), length), END, device=device)
    best_scores = state.new_full((count, len(penalties)), -torch.inf)
    for said in range(length + 1):
        logits, state = step(words[..., -1], state)
        totals = scores[..., None] + logits.log_softmax(2)
        if said:  # any beam may end here
            ending, beam = totals[..., END].max(1, keepdim=True)
            ending = ending / (said + 1) ** powers
            sentence = F.pad(words[each, beam, 1:], (0, length - said), value=END)
            best = torch.where((ending > best_scores)[..., None], sentence, best)
            best_scores = torch.maximum(best_scores, ending)
        totals[..., [END, UNKNOWN]] = -torch.inf
        if 0 < block <= said:
            totals.scatter_(2, _would_repeat(words[..., 1:], block), -torch.inf)
        scores, choice = totals.flatten(1).topk(min(beams, totals[0].numel()))
        if (scores[:, :1] / (length + 1) ** powers <= best_scores).all():
            break  # no beam can catch up
        beam, word = choice // totals.shape[2], choice % totals.shape[2]
        words, state = torch.cat([words[each, beam], word[..., None]], dim=2), state[each, beam]
    return best


def sample(step: Step, state: Tensor, length: int, count: int) -> Tensor:
    """Draw `count` sentences for each image, as [B, count, length + 1], filled with `END`."""
    state = state[:, None].expand(-1, count, -1)
    words = torch.full((len(state), count, length + 1), END, device=state.device)
    word, going = words[..., 0], torch.ones_like(words[..., 0], dtype=torch.bool)
    for said in range(length):
        logits, state = step(word, state)
        logits[..., UNKNOWN] = -torch.inf
        chances = logits.float().softmax(2).cumsum(2)
        draws = torch.rand_like(chances[..., :1]) * chances[..., -1:]
        words[..., said] = word = torch.searchsorted(chances, draws)[..., 0] * going
        if not (going := word != END).any():
            return words[..., : said + 1]
    return words


def _would_repeat(words: Tensor, block: int) -> Tensor:
    """The words that would complete a run of `block` for the second time, among `END`s."""
    runs = words.unfold(2, block, 1)
    begun = (runs[..., :-1] == runs[:, :, -1:, 1:]).all(3)
    return torch.where(begun, runs[..., -1], END)
