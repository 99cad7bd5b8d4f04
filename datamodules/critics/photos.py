"""Photos with and without makeup: who is in each, and which belong together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perceptlab.data.index import FileIndex
from perceptlab.data.samples import SPLIT_VERSION, Sample
from perceptlab.data.tables import folded, read_table
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES

FOLDERS = {
    **dict.fromkeys(("with", "makeup", "withmakeup", "yesmakeup"), True),
    **dict.fromkeys(("without", "bare", "withoutmakeup", "nomakeup"), False),
}
# The naming schemes of the public sets. A person's number holds within its scheme only.
SCHEMES = {
    "ymu": r"(?P<person>\d+)_(?P<shot>\d+)_[yn]",
    "mifs": r"(?P<person>\d+)_[ab]_(?P<shot>\d+)",
    "fam": r"(?P<person>\d+)_[mn](?P<shot>)",
    "vmu": r"(?P<person>\d+)d(?P<shot>\d+)(_mu|_e|_l)?",
}


@dataclass(frozen=True)
class Photo(Sample):
    """A sample whose label is its person.

    Attributes:
        made_up: Whether it shows makeup.
        shot: What it shares with its counterpart in the other folder.
        aliases: All names that its person goes by, where identical photos have merged several.
        part: The split that a manifest gives it, if any.
    """

    made_up: bool = False
    shot: str = ""
    aliases: frozenset[str] = frozenset()
    part: str | None = None


def find_photos(root: Path) -> list[Photo]:
    """The photos in `with` and `without` folders. In no known scheme, the same name is a pair."""
    photos, strays = [], []
    for file in find_files(root, IMAGE_SUFFIXES):
        *folders, _ = file.relative_to(root).parts
        kinds = [re.sub("[^a-z]", "", folder.lower()) for folder in folders]
        place = next((i for i in reversed(range(len(kinds))) if kinds[i] in FOLDERS), None)
        if place is None:
            strays.append(file)
            continue
        person, shot = _person_and_shot(folded(file.stem))
        if below := folders[place + 1 :]:  # a folder for each person
            person, shot = "/".join(below).lower(), "/".join([*below, shot]).lower()
        name = file.relative_to(root).as_posix()
        photos.append(Photo(name, (file,), person, FOLDERS[kinds[place]], shot))
    if strays:
        raise UserError(f"These photos are in no with/ or without/ folder:{bullets(strays, 5)}")
    return photos


def read_manifest(path: Path, root: Path, split_version: int = SPLIT_VERSION) -> list[Photo]:
    """The photos in a CSV with the columns `with` and `without`, and perhaps `person`, `split`."""
    on_disk = FileIndex(root, IMAGE_SUFFIXES)
    photos: dict[Path, Photo] = {}
    for row in read_table(path, ["with", "without"], split_version=split_version):
        names = {
            kind == "with": on_disk.name(row[kind], row.where)
            for kind in ("without", "with")
            if row[kind]
        }
        known = [photos[root / name] for name in names.values() if root / name in photos]
        shot = known[0].shot if known else next(iter(names.values()), "")
        person = " ".join(folded(row["person"]).split()) or (known[0].label if known else shot)
        for made_up, name in names.items():
            photo = photos.setdefault(
                root / name, Photo(name, (root / name,), person, made_up, shot, part=row.split)
            )
            if (photo.label, photo.made_up, photo.part) != (person, made_up, row.split):
                raise UserError(f"{row.where}: {name} contradicts an earlier line.")
    if not photos:
        raise UserError(f"{path} lists no photos under the columns `with` and `without`.")
    return list(photos.values())


def merge_duplicates(photos: Sequence[Photo]) -> list[Photo]:
    """Make one person of all who share an identical file."""
    circles = {photo.label: frozenset([photo.label]) for photo in photos}
    owners: dict[str, str] = {}
    for photo in photos:
        merged = circles[photo.label] | circles[owners.setdefault(photo.content, photo.label)]
        circles.update(dict.fromkeys(merged, merged))
    return [replace(p, label=min(circles[p.label]), aliases=circles[p.label]) for p in photos]


def partners(photos: Sequence[Photo]) -> dict[int, int]:
    """For each made-up photo that has one, the place of its shot's or its person's bare photo."""
    bare = [(i, photo) for i, photo in enumerate(photos) if not photo.made_up]
    by_shot, by_person = {p.shot: i for i, p in bare}, {p.label: i for i, p in bare}
    return {
        i: by_shot.get(photo.shot, by_person[photo.label])
        for i, photo in enumerate(photos)
        if photo.made_up and photo.label in by_person
    }


def _person_and_shot(stem: str) -> tuple[str, str]:
    for scheme, pattern in SCHEMES.items():
        if match := re.fullmatch(pattern, stem):
            person = f"{scheme}-{match['person']}"
            return person, f"{person}-{match['shot']}"
    return stem, stem
