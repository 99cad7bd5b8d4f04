"""Running a finished model on the user's files."""

import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import torch

from perceptlab.console import say
from perceptlab.errors import UserError, bullets
from perceptlab.media.files import STANDARD_INPUT, find_files
from perceptlab.runs.journal import Journal, appending, read_journal, refuse_to_replace
from perceptlab.runs.task import Task
from perceptlab.speed import best_device
from perceptlab.storage import short_hash


def predict(
    model: Task, paths: Sequence[Path], out: Path, overwrite: bool, resumable: bool = True
) -> dict[Path, Path]:
    """Write the model's results into `out`, and return the name that each file's go by.

    No input is ever replaced, and nothing else unasked. After a stop, the same call goes on.
    """
    device, key = best_device(), ""
    model.to(device).eval().configure_model()
    has_own_predict = type(model).predict is not Task.predict
    if resumable and not has_own_predict:
        state, precision = _checksums(model.state_dict()), model.speed.precision(device)
        key = short_hash(type(model), dict(model.hparams), state, precision)
    path = out / f".predict-{short_hash(*(str(path.resolve()) for path in paths))}"
    earlier, staging = read_journal(path, key), path.with_suffix(".new")
    ours = {result.resolve() for entry in earlier.values() for result in entry.ours(out)}
    files = name_files(paths, model.suffixes, out, ours)
    with appending(path, staging) as log, torch.inference_mode(), model.speed.autocast(device):
        journal = Journal(files, out, staging, overwrite, key, earlier, log if key else None)
        if has_own_predict:
            problems = _all_at_once(model, journal)
        else:
            model.predict_into(journal)
            problems = journal.failures()
    say(f"The results for {len(files) - len(problems)} of {len(files)} files are in {out}.")
    if problems:
        raise UserError(f"These files failed:{bullets(problems, len(problems))}")
    return files


def _checksums(state: object) -> object:
    """A model's state, with a checksum in place of each tensor."""
    if isinstance(state, Mapping):
        return {name: _checksums(value) for name, value in state.items()}
    if isinstance(state, torch.Tensor):
        return zlib.crc32(state.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return state


def _all_at_once(model: Task, journal: Journal) -> list[str]:
    """Run a `predict` whose results' names are not known beforehand, then move them into place."""
    staging, out = journal.staging, journal.out
    problems = model.predict(journal.files, staging)
    names = [path.relative_to(staging) for path in sorted(staging.rglob("*")) if path.is_file()]
    try:
        refuse_to_replace([out / name for name in names], journal.files, journal.overwrite, "They")
    except UserError as error:
        aside = staging.replace(tempfile.mkdtemp(prefix="new-", dir=out))
        raise UserError(f"The results are in {aside}. {error}") from None
    journal.publish(names)
    return problems


def name_files(
    paths: Sequence[Path], suffixes: Collection[str], out: Path, ours: Collection[Path] = ()
) -> dict[Path, Path]:
    """Give each file a relative name for its results, without its suffix and unlike any other.

    In a folder, neither what lies in `out` below it nor a result that is `ours` is an input.
    """
    names: dict[Path, Path] = {}
    for path in paths:
        if path.is_file() or path == STANDARD_INPUT:
            names.setdefault(path, Path("stdin" if path == STANDARD_INPUT else path.name))
            continue
        holds_out = path.resolve() in out.resolve().parents
        for file in find_files(path, suffixes):
            real = file.resolve()
            if real not in ours and not (holds_out and real.is_relative_to(out.resolve())):
                names.setdefault(file, file.relative_to(path))

    taken: Counter[str] = Counter()
    for file, name in names.items():
        stem = unique = str(name.with_suffix(""))
        while unique.casefold() in taken:  # some file systems ignore case
            taken[stem.casefold()] += 1
            unique = f"{stem}-{taken[stem.casefold()]}"
        taken[unique.casefold()] = 1
        names[file] = Path(unique)
    return names
