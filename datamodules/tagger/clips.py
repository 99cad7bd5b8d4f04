"""Labelled sound clips: FSDKaggle2019, ESC-50, any table of files and labels, or class folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perceptlab.data.index import FileIndex
from perceptlab.data.samples import SPLIT_VERSION, Sample, split_in_name, split_of
from perceptlab.data.tables import TABLE_SUFFIXES, Row, find_header, read_table, read_text, word_key
from perceptlab.errors import UserError, bullets
from perceptlab.media.audio import AUDIO_SUFFIXES
from perceptlab.media.files import find_files
from perceptlab.storage import short_hash

COLUMNS = ("fname", "labels")
ALIASES = {
    **dict.fromkeys(("filename", "file_name", "file", "path"), "fname"),
    **dict.fromkeys(("label", "category", "class", "tags"), "labels"),
    **dict.fromkeys(("freesound_id", "src_file"), "source"),
}
# FSDKaggle2019's curated clips that are mislabelled or silent, by its authors' list.
BAD_CLIPS = {"f76181c4", "77b925c2", "6a1f682a", "c7db12aa", "7752cc8a", "1d44b0bd"}
ESC_NAME = re.compile(r"(?P<fold>[1-5])-(?P<source>\d+)-[A-Z](-\d+)?")


@dataclass(frozen=True)
class Clip(Sample):
    """A recording whose `label` is all of its tags, joined by commas.

    Attributes:
        part: `train`, `val`, `test` or `noisy`, as its row, its table or its folder says.
        source: The recording that it was cut from, if that is known.
        esc10: Whether ESC-50's table marks it as one of ESC-10.
    """

    part: str = "train"
    fold: str = ""
    source: str = ""
    esc10: bool = False

    @property
    def tags(self) -> list[str]:
        """What can be heard in it."""
        return self.label.split(",") if self.label else []

    @property
    def group(self) -> str:
        """What it shares with the clips that must be in the same split."""
        return self.source or self.content


def find_clips(root: Path, noisy: bool, split_version: int = SPLIT_VERSION) -> list[Clip]:
    """The clips of a table, of the tables below a folder, or else of its class folders."""
    if root.is_file():
        beside = root.parent.name.lower().endswith("meta")  # as both public sets lay it out
        tables, root = [root], root.parent.parent if beside else root.parent
    else:
        listed = find_files(root, {*AUDIO_SUFFIXES, *TABLE_SUFFIXES})
        named = [file for file in listed if file.suffix.lower() in TABLE_SUFFIXES]
        tables = [file for file in named if find_header(read_text(file), COLUMNS, ALIASES)]
        folders = {file.parent for file in listed if file not in named}
        if named and not tables and len(folders) < 2:
            tables = named[:1]  # to be told what it lacks
    clips = _from_tables(tables, root, noisy, split_version) if tables else _from_folders(root)
    spelling: dict[str, str] = {}
    tidy = []
    for clip in sorted(clips, key=lambda clip: clip.name):
        tags = {spelling.setdefault(word_key(tag), "_".join(tag.split())) for tag in clip.tags}
        if esc := ESC_NAME.fullmatch(clip.files[0].stem):
            clip = replace(clip, fold=clip.fold or esc["fold"], source=esc["source"])
        tidy.append(replace(clip, label=",".join(sorted(tags))))
    return tidy


def hold_out_clips(clips: Sequence[Clip], share: float) -> tuple[list[Clip], list[Clip]]:
    """The rest, and about `share` of each tag's clips, in whole groups chosen by their hash."""
    groups, members = defaultdict(list), defaultdict(list)
    for clip in clips:
        members[clip.group].append(clip)
        for tag in clip.tags or [""]:
            groups[tag].append(clip.group)
    held: set[str] = set()
    for tag in sorted(groups, key=lambda tag: (len(groups[tag]), tag)):
        have = sum(group in held for group in groups[tag])
        for group in sorted(set(groups[tag]) - held, key=short_hash)[:-1]:  # one stays for training
            if have >= max(1, round(share * len(groups[tag]))):
                break
            held.add(group)
            have += sum(tag in (clip.tags or [""]) for clip in members[group])
    return [c for c in clips if c.group not in held], [c for c in clips if c.group in held]


def _from_tables(tables: list[Path], root: Path, noisy: bool, split_version: int) -> list[Clip]:
    parts = defaultdict(list)
    for table in tables:
        parts["noisy" if "noisy" in table.stem.lower() else split_in_name(table) or "train"].append(
            table
        )
    if not noisy and len(tables) > 1:
        parts.pop("noisy", None)
    index, missing = FileIndex(root, AUDIO_SUFFIXES), []
    clips: dict[tuple[str, str], Clip] = {}
    for part, (table, *others) in parts.items():
        if others:
            raise UserError(
                f"{table} and {others[0]} both list clips. Name one of them as the data."
            )
        within = "curated" if "curated" in table.stem.lower() else part
        found, absent = 0, []
        for row in read_table(table, COLUMNS, ALIASES, split_version):
            if Path(row["fname"]).stem in BAD_CLIPS:
                continue
            split = part if part == "noisy" else row.split or part
            try:
                name = index.name(row["fname"], row.where, within if split == part else split)
            except UserError as error:
                absent.append(error)
                continue
            clip, found = _clip(row, name, root, split), found + 1
            known = clips.setdefault((name, split), clip)  # a file may have a row for each tag
            clips[name, split] = replace(known, label=",".join([*known.tags, *clip.tags]))
        # FSDKaggle2019's tables come in one archive, and its test clips in an optional other.
        if found or table.name != "test_post_competition.csv":
            missing += absent
    if missing:
        raise UserError(f"{len(missing)} of the listed clips are not found:{bullets(missing, 20)}")
    return list(clips.values())


def _clip(row: Row, name: str, root: Path, part: str) -> Clip:
    listed = row.listed("labels")
    names = re.split("[,;|]", row["labels"]) if listed is None else listed
    tags = filter(None, (name.replace(",", " ").strip() for name in names))
    fold = f"{row.number('fold'):g}" if row["fold"] else ""
    esc10 = row["esc10"].lower() == "true"
    return Clip(name, (root / name,), ",".join(tags), part, fold, row["source"], esc10)


def _from_folders(root: Path) -> list[Clip]:
    files = find_files(root, AUDIO_SUFFIXES)
    if loose := [file for file in files if file.parent == root]:
        raise UserError(
            f"Clips go in one folder per class, or in a CSV with the columns fname and labels. "
            f"These are in neither:{bullets(loose, 5)}"
        )
    clips = []
    for file in files:
        label = re.sub(r"^\d+ - ", "", file.parent.name).replace(",", " ")
        clip = Clip(file.relative_to(root).as_posix(), (file,), label)
        clips.append(replace(clip, part=split_of(clip) or "train"))
    return clips
