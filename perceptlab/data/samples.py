"""Samples, and dividing them into splits."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from perceptlab.console import say
from perceptlab.errors import UserError, bullets
from perceptlab.storage import file_hash, short_hash

SPLITS = ("train", "val", "test")
SPLIT_VERSION = 2  # of the rules that divide files into splits. A run keeps those it began with.
UNREADABLE = "unreadable"
SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SPLIT_WORDS = {**SPLIT_FOLDERS, "dev": "val"}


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
            return UNREADABLE  # decoding will name the file and the cause


def fingerprint(samples: Sequence[Sample]) -> str:
    """A hash that changes when a sample's content, label or place in the order does."""
    return short_hash([(sample.content, sample.label) for sample in samples])


def split_of(sample: Sample) -> str | None:
    """The split that a sample's folders name, if any."""
    folders = PurePosixPath(sample.name.lower()).parent.parts
    return next((SPLIT_FOLDERS[name] for name in reversed(folders) if name in SPLIT_FOLDERS), None)


def split_in_name(file: Path) -> str | None:
    """The split that a word in a file's name stands for, as in `clean_dev_2.1.json`."""
    words = re.findall("[a-z]+", file.stem.lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)


def split_by_folders(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """The samples in train, val and test folders. With no train folder, the rest stand in."""
    splits = {name: [s for s in samples if split_of(s) == name] for name in SPLITS}
    loose = [sample for sample in samples if not split_of(sample)]
    if loose and splits["train"]:
        files = [sample.files[0] for sample in loose]
        raise UserError(f"These files are in no train, val or test folder:{bullets(files, 5)}")
    splits["train"] += loose
    return splits


def shared_labels(splits: Mapping[str, Sequence[Sample]]) -> dict[str, list[str]]:
    """The labels that are in more than one split, each with those splits."""
    homes = defaultdict(list)
    for name, samples in splits.items():
        for label in sorted({sample.label for sample in samples}):
            homes[label].append(name)
    return {label: names for label, names in homes.items() if len(names) > 1}


def without_copies(samples: Sequence[Sample], held_out: Sequence[Sample]) -> list[Sample]:
    """The samples whose bytes are not also those of a held-out one. The others are named."""
    twins = {sample.content: sample for sample in held_out if sample.content != UNREADABLE}
    if copies := [sample for sample in samples if sample.content in twins]:
        named = [f"{copy.files[0]} is {twins[copy.content].files[0]}" for copy in copies]
        say(f"Leaving out {len(copies)} copies of held-out samples:{bullets(named)}")
    return [sample for sample in samples if sample.content not in twins]


def hold_out(
    samples: Sequence[Sample], count: int, by_content: bool = False
) -> tuple[list[Sample], list[Sample]]:
    """Divide samples into the rest and `count` held-out groups.

    A group is all samples of one label or, without labels or `by_content`, all copies of one
    content. The choice follows a hash of the group, so no seed and no listing order changes it.
    """
    groups = [s.content if by_content or not s.label else s.label for s in samples]
    held = set(sorted(set(groups), key=short_hash)[:count])
    return (
        [sample for sample, group in zip(samples, groups, strict=True) if group not in held],
        [sample for sample, group in zip(samples, groups, strict=True) if group in held],
    )
