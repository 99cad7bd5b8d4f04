"""Samples, and dividing them into splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perceptlab.storage import file_hash, short_hash


@dataclass(frozen=True)
class Sample:
    """One example on disk.

    Attributes:
        name: What reports call it; the same wherever the data folder lies.
        files: The files it is decoded from.
        label: Its class or person, where there is one.
    """

    name: str
    files: tuple[Path, ...]
    label: str = ""

    @cached_property
    def content(self) -> str:
        """A hash of the files' bytes."""
        try:
            return short_hash(*map(file_hash, self.files))
        except OSError:
            return "unreadable"  # decoding will name the file and the cause


def fingerprint(samples: Sequence[Sample]) -> str:
    """A hash that changes when a sample's content, label or place in the order does."""
    return short_hash([(sample.content, sample.label) for sample in samples])


def hold_out(samples: Sequence[Sample], count: int) -> tuple[list[Sample], list[Sample]]:
    """Divide samples into the rest and `count` held-out groups.

    A group is all samples of one label or, without labels, all copies of one content. The choice
    follows a hash of the group, so no seed and no listing order changes it.
    """
    groups = [sample.label or sample.content for sample in samples]
    held = set(sorted(set(groups), key=short_hash)[:count])
    return (
        [sample for sample, group in zip(samples, groups, strict=True) if group not in held],
        [sample for sample, group in zip(samples, groups, strict=True) if group in held],
    )
