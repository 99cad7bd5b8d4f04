"""Comparing runs: made-up folders with known differences, and real ones."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from perceptlab.cli import main
from perceptlab.metrics.intervals import mean_with_interval
from perceptlab.runs.folder import RunFolder
from tests.helpers import OFFLINE, ended, run, started

HARD = np.random.default_rng(0).uniform(0.2, 0.8, 40)  # what each test sample is like for any model


def made_up(name, values, seed=0, data="abc", metric="lwlrap", **options):
    (folder := RunFolder(Path("runs", name))).path.mkdir(parents=True)
    model = {"class_path": "lit_modules.tagger.Tagger", "init_args": {"width": 3, **options}}
    about = {"job": "train", "id": name, "fingerprints": {"test": data}}
    fold = {"fold": int(data)} if data.isdigit() else {}
    folder.write_config({"model": model, "data": fold, "seed_everything": seed, "run": about})
    scores = mean_with_interval(key := f"test/{metric}", values)
    folder.write_metrics({**scores, "test/n": len(values)}, {key: scores[key].resampled})
    row = {"step": 1, "seconds": 1, f"val/{metric}": 1 - scores[key]}
    folder.history.write_text(json.dumps(row) + "\n")


def compared(*arguments):
    run("compare", *arguments)
    with Path("comparison/compare.csv").open(encoding="utf-8") as file:
        return {row["variant"]: row for row in csv.DictReader(file)}


def test_pairing_finds_a_small_steady_gain_and_no_gain_in_noise():
    noise = np.random.default_rng(1).normal(0, 0.1, 40)
    made_up("a", HARD, lr=1)
    made_up("b", HARD + 0.01, lr=2)
    made_up("c", HARD + noise - noise.mean() + 0.015, lr=3)
    rows = compared("runs")
    assert list(rows) == ["c", "b", "a"]
    verdicts = [row["test/lwlrap_difference_verdict"] for row in rows.values()]
    assert verdicts == ["no clear difference", "better", ""]
    assert "model.lr" in rows["a"] and "model.width" not in rows["a"]
    assert (
        compared("runs", "--baseline", "runs/b")["a"]["test/lwlrap_difference_verdict"] == "worse"
    )
    assert list(compared("runs", "--rank_by", "val/lwlrap")) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("metric", "verdict"), [("eer", "worse"), ("removal", "better"), ("own", "higher")]
)
def test_each_metric_has_its_direction(metric, verdict):
    made_up("a", HARD, metric=metric, lr=1)
    made_up("b", HARD + 0.1, metric=metric, lr=2)
    assert compared("runs")["b"][f"test/{metric}_difference_verdict"] == verdict


def test_a_gain_within_the_spread_of_seeds_is_not_clear():
    for seed, luck in enumerate([-0.03, 0, 0.03]):
        for lr, gain in {1: 0, 2: 0.02, 3: 0.2}.items():
            made_up(f"{lr}-{seed}", HARD + gain + luck, seed, lr=lr)
    rows = compared("runs")
    assert [row["runs"] for row in rows.values()] == ["3"] * 3
    assert float(rows["lr 2"]["test/lwlrap_sd"]) == pytest.approx(0.03)
    assert rows["lr 2"]["test/lwlrap_difference_verdict"] == "no clear difference"
    assert rows["lr 3"]["test/lwlrap_difference_verdict"] == "better"


def test_folds_are_averaged_and_other_data_is_not_ranked(capsys):
    for fold in "12":
        made_up(f"a{fold}", HARD + int(fold) / 10, data=fold, lr=1)
        made_up(f"b{fold}", HARD + int(fold) / 10 + 0.01, data=fold, lr=2)
    made_up("elsewhere", HARD, data="other", lr=3)
    made_up("stopped", HARD)
    Path("runs/stopped/metrics.json").unlink()
    rows = compared("runs")
    assert float(rows["lr 2"]["test/lwlrap"]) == pytest.approx(HARD.mean() + 0.16)
    assert rows["lr 2"]["test/lwlrap_difference_verdict"] == "better"
    assert not rows["elsewhere"]["test/lwlrap_difference_verdict"]
    shown = capsys.readouterr().out
    assert "elsewhere is not ranked with lr 2, because they were scored on different data" in shown
    assert "not finished: stopped" in shown


def test_a_strangers_text_stays_text_and_links_leak_nothing():
    made_up("a", HARD, lr=1)
    made_up("=<script>x|y", HARD, lr="\\input{secret} & <img src=x> [a](b) 50%")
    Image.new("RGB", (9, 9)).save("private.png")
    Path("runs/a/media").mkdir()
    Path("runs/a/media/test_grid.png").symlink_to("../../../private.png")
    assert "'=<script>x|y" in compared("runs")
    page, markdown, latex = (
        Path(f"comparison/compare.{x}").read_text() for x in ("html", "md", "tex")
    )
    assert "<script" not in page and "<img" not in page
    assert r"=\<script\>x\|y" in markdown and r"\[a\](b)" in markdown
    assert r"\textbackslash{}input\{secret\} \&" in latex and r"50\%" in latex


def test_real_runs_without_importing_torch(finished_run, facades, demo_run):
    run("evaluate", finished_run, "--model.statistics=running", "--out", "other", *OFFLINE)
    run("evaluate", finished_run, "--on", facades, "--out", "all", *OFFLINE)
    run("evaluate", finished_run, "--data.direction=AtoB", "--out", "turned", *OFFLINE)
    runs = finished_run, "other", "all", "turned"
    with started("-X", "importtime", "-m", "perceptlab", "compare", *runs) as process:
        output = ended(process)
    assert " torch" not in output and output.count("is not ranked with") == 2
    page = Path("comparison/compare.html").read_text()
    for part in ("val/l1 against seconds", "Pictures: grid", "Outputs: pixels", "Studies across"):
        assert part in page
    assert "http" not in page.replace("http-equiv", "")


values = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)
KEYS = ["test/lwlrap", "test/n", "val/lwlrap", "step", "run", "model", "data", "monitor"]


@given(
    st.sampled_from(["config.yaml", "metrics.json", "resamples.json", "history.jsonl"]),
    st.dictionaries(st.sampled_from(KEYS), values, min_size=1),
)
def test_a_damaged_run_gives_a_page_or_a_message(tmp_path_factory, name, change):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("fuzz"))
        made_up("a", HARD[:3], lr=1)
        shutil.copytree("runs/a", "runs/b")
        file = Path("runs/b", name)
        file.write_text(json.dumps(yaml.safe_load(file.read_text()) | change) + "\n")
        assert main(["compare", "runs"]) in (0, 2)


def test_mistakes(refused):
    assert "nowhere does not exist" in refused("compare", "nowhere")
    assert "holds no run" in refused("compare", ".")
    made_up("a", HARD)
    assert "No run reports test/l2" in refused("compare", "runs", "--rank_by", "test/l2")


def test_evaluations_of_format_1_get_their_training_from_their_run():
    for seed, epochs in [(0, 12), (1, 1), (2, 1)]:
        stored = {"seed_everything": seed, "model": {"class_path": "lit_modules.tagger.Tagger"}}
        about = {"job": "evaluate", "format": 1, "scored": {"id": seed, "step": 9}}
        folder = Path(f"{seed}/evaluations/test")
        folder.mkdir(parents=True)
        (folder / "config.yaml").write_text(yaml.safe_dump(stored | {"run": about}))
        (folder / "metrics.json").write_text('{"test/lwlrap": 0.5}')
        trained = {"trainer": {"max_epochs": epochs}, "run": {"id": seed, "job": "train"}}
        Path(f"{seed}/config.yaml").write_text(yaml.safe_dump(stored | trained))
    run("compare", *Path().glob("*/evaluations"))
    rows = csv.DictReader(Path("comparison/compare.csv").read_text().splitlines())
    assert {row["trainer.max_epochs"]: row["runs"] for row in rows} == {"12": "1", "1": "2"}
