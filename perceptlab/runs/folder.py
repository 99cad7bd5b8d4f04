"""The folder that holds everything about a run or an evaluation."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml
from filelock import FileLock, Timeout

from perceptlab.config.recipes import read_yaml
from perceptlab.errors import UserError
from perceptlab.runs.migrations import migrated
from perceptlab.storage import write_text

T = TypeVar("T")


class RunFolder:
    """The paths of a run. No file in it names the folder, so it can be moved."""

    def __init__(self, path: Path) -> None:
        self.move_to(path)

    def move_to(self, path: Path) -> None:
        """Stand for another folder from now on."""
        self.path = path
        self.config = path / "config.yaml"
        self.last = path / "last.ckpt"
        self.best = path / "best.ckpt"
        self.history = path / "history.jsonl"
        self.metrics = path / "metrics.json"
        self.resamples = path / "resamples.json"

    def make_numbered(self) -> None:
        """Make the folder or, where its name is taken, the first free of `NAME-2`, `NAME-3`..."""
        for name in itertools.chain(
            [str(self.path)], (f"{self.path}-{n}" for n in itertools.count(2))
        ):
            with _explained(Path(name)), suppress(FileExistsError):
                Path(name).mkdir(parents=True)
                return self.move_to(Path(name))

    @contextmanager
    def claimed(self, new: bool) -> Iterator[None]:
        """Be the only process that writes here.

        A new run that a user's mistake ends before it has any results leaves nothing behind.
        """
        taken = [self.config, self.last, self.best, self.history, self.metrics, self.path / "media"]

        def refuse_if_taken() -> None:
            if new and any(path.exists() for path in taken):
                raise UserError(
                    f"{self.path} already holds a run, which is never overwritten. "
                    f"Choose another --out, or continue a training run with --resume."
                )

        refuse_if_taken()
        if not new:
            self.refuse_links_out()
        try:
            with sole_writer(self.path):
                refuse_if_taken()
                try:
                    yield
                except UserError:
                    results = [*taken[1:], *self.path.glob("*/*.ckpt")]
                    if new and not any(path.exists() for path in results):
                        self.config.unlink(missing_ok=True)
                    raise
        finally:
            if not self.config.exists():
                with suppress(OSError):
                    (self.path / ".lock").unlink(missing_ok=True)
                    self.path.rmdir()

    def refuse_links_out(self) -> None:
        """Make sure that writing here changes nothing elsewhere, as a stranger's folder could."""
        home = self.path.resolve()
        for path in self.path.rglob("*"):
            # W&B links to its logs by absolute paths, and never writes through those links.
            to_a_log = path.suffix == ".log" and "wandb" in path.relative_to(self.path).parts
            if path.is_symlink() and not (to_a_log or path.resolve().is_relative_to(home)):
                raise UserError(f"{path} is a link that leads out of its run. Remove it.")

    def read_config(self) -> dict[str, Any]:
        """`config.yaml`, in today's format."""
        config = read_yaml(self.config)
        if not isinstance(config.get("run"), dict) or "job" not in config["run"]:
            raise UserError(f"{self.config} is not that of a perceptlab run.")
        return migrated(config, config["run"].get("format", 1), self.config)

    def read_scores(self) -> dict[str, float]:
        """The finite values of `metrics.json`, which an unfinished run lacks."""
        scores = _read_json(self.metrics, lambda value: math.nan if value is None else float(value))
        return {key: value for key, value in scores.items() if math.isfinite(value)}

    def read_resamples(self) -> dict[str, np.ndarray]:
        """The bootstrap values of the scores that have an interval."""
        return _read_json(self.resamples, lambda values: np.array(values, float).ravel())

    def write_config(self, config: Mapping[str, Any]) -> None:
        """Replace `config.yaml`."""
        write_text(self.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def write_metrics(
        self, metrics: Mapping[str, float], resampled: Mapping[str, Iterable[float]]
    ) -> None:
        """Replace `resamples.json` and then `metrics.json`, which marks the run as finished."""
        short = {
            k: [float(f"{x:.6g}") if math.isfinite(x) else None for x in v]
            for k, v in resampled.items()
        }
        write_text(self.resamples, json.dumps(short) + "\n")
        write_text(self.metrics, as_json(metrics, indent=2) + "\n")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make a folder if need be, and keep other commands out of it within the block."""
    lock = FileLock(folder / ".lock")
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=10)  # loader workers outlive a killed run by up to 5 s
        except Timeout:
            raise UserError(f"Another process is writing to {folder}.") from None
    try:
        yield
    finally:
        lock.release()


def read_history(path: Path) -> list[dict[str, float]]:
    """The rows of a history, less one that a crash cut short, and less what is not finite."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.is_file() else []
    with _undamaged(path):
        rows = [json.loads(line) for line in lines if line.strip()]
        rows = [
            {k: v for k, v in row.items() if v is not None and math.isfinite(v)} for row in rows
        ]
        return [{"step": row["step"], "seconds": row["seconds"], **row} for row in rows]


def _read_json(path: Path, convert: Callable[[Any], T]) -> dict[str, T]:
    with _undamaged(path):
        content = json.loads(path.read_bytes()) if path.is_file() else {}
        return {key: convert(value) for key, value in content.items()}


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise UserError(f"{path} is damaged: {error!r}.") from error


def as_json(values: Mapping[str, float], indent: int | None = None) -> str:
    """Strict JSON, in which a value that is not finite is null."""
    return json.dumps(
        {k: v if math.isfinite(v) else None for k, v in values.items()}, indent=indent
    )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out."
        ) from error
