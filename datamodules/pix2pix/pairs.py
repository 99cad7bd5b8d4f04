"""Finding paired pictures, in the layouts that pix2pix data and results come in."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from perceptlab.data.samples import SPLIT_FOLDERS, Sample
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES

SPLIT = "|".join(SPLIT_FOLDERS)
SIDES, HALVES = ("input", "target"), "halves"
RESULT_PARTS = ("real_A", "fake_B", "real_B")

Found = tuple[str, str, Path]  # a sample's name, the part of it, and the file


def find_pairs(root: Path, a_to_b: bool, folders: str | None = None) -> list[Sample]:
    """The pairs below `root`: each one side-by-side file, or an input and a target matched by name.

    Folders `A` and `B` are taken in the direction given; `input` and `target` mean what they say.

    Args:
        folders: Other names for those two, as `sketch,photo`; or `halves`, to confirm that pictures
            in several folders are each a pair.
    """
    files = find_files(root, IMAGE_SUFFIXES)
    if folders and folders != HALVES:
        roles = dict(zip((name.strip().lower() for name in folders.split(",")), SIDES, strict=True))
        if halves := _in_folders(root, files, roles):
            return _match(halves, SIDES)
    roles = dict(zip("ab" if a_to_b else "ba", SIDES, strict=True)) | {side: side for side in SIDES}
    halves = _in_folders(root, files, roles | {f"{name}s": role for name, role in roles.items()})
    whole = sorted(set(files) - {file for *_, file in halves})
    if whole and halves:
        raise UserError(
            f"{root} has pictures in paired folders, such as {halves[0][2]}, and others beside "
            f"them. Keep to one layout.{bullets(whole, most=5)}"
        )
    if folders != HALVES and (kinds := _matching_folders(root, whole)):
        raise UserError(
            f"The folders {' and '.join(kinds)} of {root} look like the sides of pairs. Which is "
            f"the input? Pass --data.folders INPUT,TARGET, such as {kinds[0]},{kinds[1]}. If each "
            f"picture holds both side by side, pass --data.folders {HALVES}."
        )
    side_by_side = [Sample(file.relative_to(root).as_posix(), (file,)) for file in whole]
    return side_by_side or _match(halves, SIDES)


def _in_folders(root: Path, files: list[Path], roles: dict[str, str]) -> list[Found]:
    """The files in a folder that has a role, such as `A`, `trainA` or `a_train`."""
    names, found = "|".join(map(re.escape, roles)), []
    pattern = re.compile(rf"(?:({SPLIT})[_-]?)?({names})(?:[_-]({SPLIT}))?", re.IGNORECASE)
    for file in files:
        *folders, _ = file.relative_to(root).parts
        if sides := [(i, side) for i, f in enumerate(folders) if (side := pattern.fullmatch(f))]:
            place, side = sides[0]
            folders[place] = side[1] or side[3] or ""
            name = PurePosixPath(*folders, file.stem).as_posix()
            found.append((name, roles[side[2].lower()], file))
    return found


def _matching_folders(root: Path, files: list[Path]) -> list[str]:
    """The names of two or three folders that hold as many pictures, or mostly the same names."""
    stems = defaultdict(list)
    for file in files:
        folders = (part.lower() for part in file.parent.relative_to(root).parts)
        kinds = [re.sub(rf"^({SPLIT})([_-]|$)|[_-]({SPLIT})$", "", part) for part in folders]
        stems[next(filter(None, reversed(kinds)), "")].append(file.stem.casefold())
    if "" in stems or len(stems) not in (2, 3):
        return []
    alike = any(
        len(a) == len(b) or 2 * len(set(a) & set(b)) > len({*a, *b})
        for a, b in itertools.combinations(stems.values(), 2)
    )
    return sorted(stems) if alike else []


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
