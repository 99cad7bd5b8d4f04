"""What is in a data set, and what is wrong with it, as its task's data module sees it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from perceptlab.audit.duplicates import duplicate_groups
from perceptlab.callbacks.embedders import FaceEmbedder
from perceptlab.data.decoded import Decoded
from perceptlab.data.module import TaskData
from perceptlab.data.samples import shared_labels
from perceptlab.errors import UserError, bullets
from perceptlab.metrics.identification import likeness_to_own_person
from perceptlab.speed import best_device

SUSPECTS = 50


@dataclass
class Findings:
    """An audit's result. Samples are given by their position in `decoded`.

    Attributes:
        split_of: Each sample's split, or `unused`.
        suspects: The likeness to its own person of the photos with the least, worst first.
    """

    root: Path
    decoded: Decoded
    split_of: list[str]
    duplicates: list[list[int]]
    people_in_two_splits: dict[str, list[str]]
    suspects: dict[int, float] = field(default_factory=dict)

    @property
    def classes(self) -> dict[str, int]:
        """The number of samples of each label, most first."""
        return dict(Counter(s.label for s in self.decoded.samples if s.label).most_common())

    @property
    def leaks(self) -> list[list[int]]:
        """The groups of duplicates that lie in more than one split."""
        return [g for g in self.duplicates if len({self.split_of[i] for i in g} - {"unused"}) > 1]

    def namesake(self, position: int) -> int:
        """The least suspect other sample with the same label."""
        labels = self.decoded.label_ids
        others = [i for i in (labels == labels[position]).nonzero()[:, 0].tolist() if i != position]
        return max(others, key=lambda i: self.suspects.get(i, 1.0))


def audit(data: TaskData, identity: FaceEmbedder | None) -> Findings:
    """Read all of a data module's samples, as it would for testing."""
    if identity and not data.labels_are_people:
        raise UserError("--identity needs a recipe whose data is labelled by person.")
    root = data.folder()
    samples = data.find(root)
    splits = data.split(samples)
    data.splits["all"] = decoded = data.decode(samples, "test")
    if not decoded.samples:
        raise UserError(f"No sample in {root} can be used:{bullets(decoded.problems)}")
    homes = {sample: name for name, members in splits.items() for sample in members}
    findings = Findings(
        root,
        decoded,
        [homes.get(sample, "unused") for sample in decoded.samples],
        duplicate_groups(decoded),
        shared_labels(splits) if data.labels_are_people else {},
    )
    if identity:
        features = data.features("all", identity, identity.key, best_device()).numpy()
        likeness = likeness_to_own_person(features, decoded.label_ids.numpy())
        worst = [i for i in np.argsort(likeness)[:SUSPECTS] if np.isfinite(likeness[i])]
        findings.suspects = {int(i): float(likeness[i]) for i in worst}
    return findings
