"""Photos in one folder per person."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from perceptlab.data.samples import Sample, split_of
from perceptlab.data.tables import word_key
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES


def find_people(root: Path) -> list[Sample]:
    """Every photo below `root`, labelled with its folder's name, with photo 2 before photo 10."""
    files = find_files(root, IMAGE_SUFFIXES)
    if loose := [file for file in files if file.parent == root]:
        raise UserError(
            f"Photos go in one folder per person. These are in none:{bullets(loose, 5)}"
        )
    spelling: dict[str, str] = {}
    homes: dict[tuple[str | None, str], Path] = {}
    samples = []
    for file in sorted(files, key=_natural):
        person = spelling.setdefault(word_key(file.parent.name), file.parent.name)
        sample = Sample(file.relative_to(root).as_posix(), (file,), person)
        home = homes.setdefault((split_of(sample), person), file.parent.parent)
        if home != file.parent.parent:
            raise UserError(
                f"{home / person} and {file.parent} would count as one person. "
                f"Put each person's photos directly in one folder with a name of its own."
            )
        samples.append(sample)
    return samples


def by_person(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    """Each person's samples, in their order."""
    people = defaultdict(list)
    for sample in samples:
        people[sample.label].append(sample)
    return dict(people)


def without_people(samples: Sequence[Sample], others: Iterable[Sample]) -> list[Sample]:
    """The samples of the people who are not in `others`."""
    taken = {sample.label for sample in others}
    return [sample for sample in samples if sample.label not in taken]


def _natural(file: Path) -> list[object]:
    parts = re.split(r"([0-9]+)", file.as_posix().casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]
