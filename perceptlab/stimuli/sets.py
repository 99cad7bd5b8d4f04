"""Writing a set of stimuli one face at a time, so that it can stop and go on anywhere."""

import itertools
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import torch
import yaml
from PIL import Image

from perceptlab.callbacks.style_mixing.design import donor_seeds
from perceptlab.callbacks.style_mixing.mixer import CELL, LeftOutError, StyleMixer, Trial
from perceptlab.config.recipes import read_yaml
from perceptlab.console import say, show_table, track
from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized, write_image
from perceptlab.media.sheets import sheet
from perceptlab.networks.stylegan.files import generator_key
from perceptlab.networks.stylegan.generator import Generator
from perceptlab.ranges import MOST_NUMBERS, numbers
from perceptlab.runs.folder import sole_writer
from perceptlab.storage import file_hash, replacing, write_rows, write_text

FIRST_DONOR_OF_LATENTS = 10**9  # far from the seeds that people draw their latents with
ON_SHEET = 10


@dataclass(frozen=True)
class Faces:
    """Which faces a set shows: those of `seeds`, or the rows of a file of `latents`."""

    seeds: str | None = None
    latents: str | None = None
    donors: str | None = None

    def listed(self, generator: Generator) -> tuple[Sequence[int], Iterator[np.ndarray], list[int]]:
        """Each face's number, its z, and its donor's seed."""
        if not self.latents:
            seeds = numbers(self.seeds or "0-99", "seeds")
            z = (generator.latents([seed])[0] for seed in seeds)
            return seeds, z, donor_seeds(seeds, self.donors)
        rows = read_latents(Path(self.latents), generator.z_size)
        donors = f"{FIRST_DONOR_OF_LATENTS}-{FIRST_DONOR_OF_LATENTS + len(rows) - 1}"
        return range(len(rows)), iter(rows), donor_seeds(range(len(rows)), self.donors or donors)


def read_latents(path: Path, size: int) -> np.ndarray:
    """A NumPy file of z, mapped and not loaded."""
    try:
        z = np.atleast_2d(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise UserError(f"{path} is not a .npy file of numbers: {error}") from error
    if (
        z.ndim != 2
        or z.shape[1] != size
        or z.dtype.kind not in "fi"
        or not 0 < len(z) <= MOST_NUMBERS
    ):
        raise UserError(f"{path} holds {z.dtype} {list(z.shape)}, but z is numbers [N, {size}].")
    if not np.isfinite([z.min(), z.max()]).all():
        raise UserError(f"{path} holds values that are not finite.")
    return z


def write_set(mixer: StyleMixer, faces: Faces, speed: str, out: Path) -> None:
    """Write the set into `out`, or finish the same set there."""
    ids, latents, donors = faces.listed(mixer.generator)
    recipe, journal = _recipe(mixer, faces, speed), out / ".journal.jsonl"
    if (out / "recipe.yaml").exists():
        stored = read_yaml(out / "recipe.yaml")
        if changed := [
            key for key in recipe if stored.get(key) != recipe[key] and key != "generator"
        ]:
            raise UserError(f"{out} holds a set with another {changed[0]}. Choose another --out.")
    elif any(not path.name.startswith(".") for path in out.glob("*")):
        raise UserError(f"{out} is not empty, and holds no set of stimuli. Choose another --out.")
    with sole_writer(out):
        write_text(out / "recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))
        _write_inputs(mixer, faces, out)
        if done := _trim(journal):
            say(f"Going on after {done} of {len(ids)} faces")
        todo = itertools.islice(zip(ids, latents, donors, strict=True), done, None)
        with journal.open("a") as file:
            for number, z, donor in track(todo, "Drawing", len(ids) - done):
                face = {"face": number, "seed": "" if faces.latents else number}
                stem = f"{'face' if faces.latents else 'seed'}{number:04}"
                try:
                    rows = _write_trial(mixer, mixer.trial(z, donor), stem, out)
                except LeftOutError as reason:
                    rows = [{"reason": str(reason)}]
                print(json.dumps([face | row for row in rows]), file=file, flush=True)
        _summarise(mixer, journal, out)
        mix = next((condition for condition in mixer.conditions if condition.rows), None)
        if mix:
            sources = np.stack(list(itertools.islice(faces.listed(mixer.generator)[1], 3)))
            write_image(out / "grid.png", mixer.grid(sources, donors[:3], mix))


def _recipe(mixer: StyleMixer, faces: Faces, speed: str) -> dict[str, Any]:
    """The options that make the set again, with the set's own copies of their files."""
    recipe = json.loads(json.dumps({**asdict(mixer.design), **asdict(faces), "speed": speed}))
    hashes = {"generator": generator_key(mixer.design.generator)}
    for name, copy in {"latents": "latents.npy", "ratings": "ratings.csv"}.items():
        if recipe[name]:
            hashes[name], recipe[name] = file_hash(Path(recipe[name])), copy
    return recipe | {"sha256": hashes}


def _write_inputs(mixer: StyleMixer, faces: Faces, out: Path) -> None:
    for source, name in ((faces.latents, "latents.npy"), (mixer.design.ratings, "ratings.csv")):
        if source:
            with replacing(out / name) as partial:
                shutil.copyfile(source, partial)
    if not faces.latents:
        ids, latents, _ = faces.listed(mixer.generator)
        header = {
            "descr": "<f8",
            "fortran_order": False,
            "shape": (len(ids), mixer.generator.z_size),
        }
        with replacing(out / "latents.npy") as partial, partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(z.astype("<f8").tobytes() for z in latents)


def _trim(journal: Path) -> int:
    """Drop a last line that a crash cut short, and count the faces that are done."""
    with journal.open("a+b") as file:
        file.seek(0)
        lengths = [len(line) for line in file if line.endswith(b"\n")]
        file.truncate(sum(lengths))
    return len(lengths)


def _write_trial(mixer: StyleMixer, trial: Trial, stem: str, out: Path) -> list[dict[str, Any]]:
    made: list[dict[str, Any]] = [{"donor": "", "rows": "", "strength": 0}]
    for condition, donor in trial.mixes:
        # As a list, which PsychoPy reads as one, where a spreadsheet would make 2-3 a date.
        mixed = {"donor": donor, "rows": str(list(condition.rows))} if condition.rows else {}
        made.append({**made[0], **mixed, "strength": condition.strength})
    rows = []
    for i, name in enumerate(mixer.names):
        pixels = trial.pictures[i].numpy()
        write_image(
            out / name / f"{stem}.png",
            Image.fromarray(pixels[..., 0] if mixer.design.grey else pixels),
        )
        files = {"image": f"{name}/{stem}.png", "original_image": f"original/{stem}.png"}
        distances = {k: round(float(v[i]), 5) for k, v in trial.measured.distances.items()}
        rows.append({"condition": name, **files, **made[i], **distances})
    return rows


def _summarise(mixer: StyleMixer, journal: Path, out: Path) -> None:
    def rows(key: str) -> Iterator[dict[str, Any]]:
        with journal.open() as file:
            yield from (row for line in file for row in json.loads(line) if key in row)

    if left_out := sum(1 for _ in rows("reason")):
        write_rows(
            out / "left_out.csv", ["face", "seed", "reason"], (r.values() for r in rows("reason"))
        )
        say(f"{left_out} faces were left out. {out / 'left_out.csv'} says why.")
    first = list(itertools.islice(rows("image"), ON_SHEET * len(mixer.names)))
    if not first:
        raise UserError("No face meets the design. Ask for less, or for other conditions.")
    write_rows(out / "conditions.csv", first[0], (row.values() for row in rows("image")))
    cells = np.stack([resized(read_image(out / row["image"]), CELL) for row in first])
    by_face = torch.from_numpy(cells).unflatten(0, (-1, len(mixer.names)))
    write_image(out / "contact_sheet.png", sheet(by_face, mixer.names))

    measures = list(first[0])[list(first[0]).index("strength") + 1 :]
    totals = {name: np.zeros(1 + len(measures)) for name in mixer.names}
    for row in rows("image"):
        totals[row["condition"]] += [1, *(row[measure] for measure in measures)]
    means = ([name, *(total[1:] / total[0])] for name, total in list(totals.items())[1:])
    show_table(["mean", *measures], means)
    say(f"{totals['original'][0]:.0f} faces are in {out}, listed in conditions.csv.")
