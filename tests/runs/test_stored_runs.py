"""Runs of every released format, with their data, open in this release.

Each archive is a run as a release wrote it: never change one. For a new format, add a folder.
"""

import json
import tarfile
from pathlib import Path

import pytest

from perceptlab.config.recipes import recipe_names
from perceptlab.runs.migrations import FORMAT
from tests.helpers import DEMOS, OFFLINE, REPO, checkpoint, metrics, run, trains

ARCHIVES = sorted(REPO.glob("tests/fixtures/format-*/*.tar.xz"))


def test_every_task_that_trains_has_a_stored_run_and_so_has_its_original():
    originals = [name for name in recipe_names() if name.endswith("/original") and trains(name)]
    wanted = {name.removesuffix("/demo").replace("/", "-") for name in [*DEMOS, *originals]}
    assert {archive.name.split(".")[0] for archive in ARCHIVES} == wanted
    for version in range(1, FORMAT + 1):
        stored = {path.name for path in ARCHIVES if path.parent.name == f"format-{version}"}
        assert stored >= {name.replace("/demo", ".tar.xz") for name in DEMOS}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_is_scored_compared_and_resumed(archive):
    with tarfile.open(archive) as tar:
        tar.extractall(filter="data")
    options = ["--data.root", "data", *OFFLINE]
    run("evaluate", "run", "--speed", "plain", "--out", "scores", *options)
    stored, found = metrics("run", "test/"), metrics("scores")
    assert {key: found[key] for key in stored} == pytest.approx(stored, rel=2e-3, abs=2e-3)

    run("compare", "run", "scores")
    assert len(Path("comparison/runs.csv").read_text().splitlines()) == 3

    steps, history = checkpoint("run")["global_step"], Path("run/history.jsonl").read_text()
    run("train", "--resume", "run", "--trainer.max_steps", steps + 2, *options)
    assert checkpoint("run")["global_step"] == steps + 2
    first = Path("run/history.jsonl").read_text().splitlines()[0]
    assert json.loads(first) == json.loads(history.splitlines()[0])
