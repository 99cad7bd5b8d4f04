"""Finding paired pictures, in the layouts that pix2pix data and results come in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from perceptlab.data.samples import SPLIT_FOLDERS, Sample
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES

SIDE_FOLDER = re.compile(
    rf"(?:({'|'.join(SPLIT_FOLDERS)})[_-]?)?(a|b|input|target)s?", re.IGNORECASE
)
RESULT_PARTS = ("real_A", "fake_B", "real_B")

Found = tuple[str, str, Path]  # a sample's name, the part of it, and the file


def find_pairs(root: Path, a_to_b: bool) -> list[Sample]:
    """The pairs below `root`: each one side-by-side file, or an input and a target matched by name.

    Folders `A` and `B` are taken in the direction given; `input` and `target` mean what they say.
    """
    roles = {"a": "input", "b": "target"} if a_to_b else {"a": "target", "b": "input"}
    whole, halves = [], []
    for file in find_files(root, IMAGE_SUFFIXES):
        *folders, _ = file.relative_to(root).parts
        sides = [(i, side) for i, f in enumerate(folders) if (side := SIDE_FOLDER.fullmatch(f))]
        if not sides:
            whole.append(Sample(file.relative_to(root).as_posix(), (file,)))
            continue
        place, side = sides[0]
        folders[place] = side[1] or ""
        name = PurePosixPath(*folders, file.stem).as_posix()
        halves.append((name, roles.get(side[2].lower(), side[2].lower()), file))
    if whole and halves:
        raise UserError(
            f"{root} has pictures in paired folders, such as {halves[0][2]}, and others beside "
            f"them. Keep to one layout.{bullets([sample.files[0] for sample in whole], most=5)}"
        )
    return whole or _match(halves, ("input", "target"))


def find_results(root: Path) -> list[Sample]:
    """The input, output and target of each `N_real_A`, `N_fake_B` and `N_real_B` below `root`."""
    found = []
    for file in find_files(root, IMAGE_SUFFIXES):
        stem = file.relative_to(root).with_suffix("").as_posix()
        for part in RESULT_PARTS:
            if stem.lower().endswith(f"_{part.lower()}"):
                found.append((stem[: -len(part) - 1], part, file))
    if not found:
        raise UserError(f"{root} holds no pictures named like 1_real_A, 1_fake_B and 1_real_B.")
    return _match(found, RESULT_PARTS)


def _match(found: Iterable[Found], parts: tuple[str, ...]) -> list[Sample]:
    names: dict[str, str] = {}
    files: dict[str, dict[str, Path]] = defaultdict(dict)
    problems = []
    for name, part, file in found:
        name = names.setdefault(name.casefold(), name)
        if (rival := files[name].setdefault(part, file)) != file:
            problems.append(f"{file} and {rival} have the same name")
    for have in files.values():
        if missing := [part for part in parts if part not in have]:
            problems.append(f"{next(iter(have.values()))} has no {' and no '.join(missing)}")
    if problems:
        raise UserError(f"These pictures cannot be matched by name:{bullets(problems)}")
    return [Sample(name, tuple(files[name][part] for part in parts)) for name in sorted(files)]
