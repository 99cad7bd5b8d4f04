"""The acceptance loop: remove makeup again and again until all three critics agree."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

VERDICTS = ("bare", "valid", "same")
PER_COSINE = 20.0  # weighs C's cosine against the logits of A and B, to rank failed candidates


def remove_until_accepted(
    faces: Tensor,
    generator: Callable[[Tensor], Tensor],
    critics: Callable[[Tensor], dict[str, Tensor]],
    thresholds: Mapping[str, float],
    most_passes: int,
) -> dict[str, Tensor]:
    """Pass each face through the generator until it is bare, valid and still the same person.

    Returns:
        For each face: the `output`, which is its first accepted candidate or else the one whose
        worst verdict is least bad; the `passes` tried; that candidate's three verdicts; and whether
        it is `accepted`.
    """
    identity = critics(faces)["identity"]
    best, candidates = faces.clone(), faces
    margins = torch.full((len(faces), len(VERDICTS)), -torch.inf, device=faces.device)
    passes = torch.zeros(len(faces), dtype=torch.long, device=faces.device)
    waiting = torch.arange(len(faces), device=faces.device)
    for _ in range(most_passes):
        candidates = generator(candidates).float()
        said = critics(candidates)
        cosine = F.cosine_similarity(said["identity"], identity[waiting])
        new = torch.stack(
            [
                said["bare"] - thresholds["bare"],
                said["valid"] - thresholds["valid"],
                PER_COSINE * (cosine - thresholds["same"]),
            ],
            dim=1,
        )
        better = new.amin(1) > margins[waiting].amin(1)
        best[waiting[better]], margins[waiting[better]] = candidates[better], new[better]
        passes[waiting] += 1
        failed = ~(new.amin(1) >= 0)
        waiting, candidates = waiting[failed], candidates[failed]
        if not len(waiting):
            break
    verdicts = dict(zip(VERDICTS, (margins >= 0).unbind(1), strict=True))
    return {"output": best, "passes": passes, "accepted": (margins >= 0).all(1), **verdicts}
