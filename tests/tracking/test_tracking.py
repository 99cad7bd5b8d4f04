"""What reaches W&B, read back from real offline runs."""

import http.server
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from perceptlab.tracking.wandb_logs import read_records
from tests.helpers import OfflineRun, config, curve, metrics, run, serving, train


def test_config_curves_and_summary(finished_run):
    [logged] = OfflineRun.all_in(finished_run)
    assert (logged.run.display_name, logged.run.run_group) == ("run", "pix2pix/demo")
    assert (logged.run.job_type, logged.exit_code) == ("train", 0)
    wanted = {"model.width": 4, "seed_everything": 0, "trainer.max_epochs": 5}
    assert wanted.items() <= logged.config.items()
    assert (logged.config["task"], logged.config["recipe"]) == ("pix2pix", "pix2pix/demo")
    assert logged.config["data_fingerprint"] == config(finished_run)["run"]["fingerprints"]["test"]
    for key, best in {"val/l1": min, "val/ssim": max}.items():
        assert logged.summary[key] == best(value for _, value in curve(finished_run, key))
    assert logged.axes["*"] == "trainer/global_step"
    for key in ("train/l1", "val/l1", "train/samples_per_second"):
        points = [(row["trainer/global_step"], row[key]) for row in logged.rows if key in row]
        assert points == curve(finished_run, key) != []
    assert metrics(finished_run).items() <= logged.summary.items()


def test_a_run_holds_only_the_kinds_of_thing_that_the_manual_lists(finished_run):
    [log] = finished_run.glob("wandb/offline-run-*/*.wandb")
    kinds = {record.WhichOneof("record_type") for record in read_records(log.read_bytes())}
    results = {"run", "config", "metric", "history", "summary", "files", "artifact", "exit"}
    assert kinds - {"stats"} == results | {"header", "environment", "telemetry"}
    files = {path.name for path in (log.parent / "files").iterdir()}
    assert files == {"media", "requirements.txt"}


def test_pictures_of_the_users_data_stay_local(finished_run):
    [logged] = OfflineRun.all_in(finished_run)
    assert (finished_run / "media/test_grid.png").exists()
    assert {"test/som_maps", "test/som_seeds_table"} <= logged.keys
    assert not {"val/grid", "test/grid", "test/pixels_table"} & logged.keys
    assert len(list(logged.files.rglob("*.png"))) == 1


def test_upload_media_and_labels(facades):
    labels = ["--name", "first", "--group", "ablation", "--tags", "a,b", "--project", "mine"]
    train(
        "run",
        "--data.root",
        facades,
        "--upload_media",
        "true",
        *labels,
        "--trainer.max_steps",
        "2",
        wandb=True,
    )
    [logged] = OfflineRun.all_in("run")
    assert (logged.run.display_name, logged.run.run_group) == ("first", "ablation")
    assert (list(logged.run.tags), logged.run.project) == (["a", "b"], "mine")
    assert {"val/grid", "test/grid", "test/som_maps", "test/pixels_table"} <= logged.keys
    [grid] = logged.files.rglob("test/grid*.png")
    assert np.array_equal(Image.open(grid), Image.open("run/media/test_grid.png"))
    assert list(Path().iterdir()) == [Path("run")]

    run("evaluate", "run", "--on", facades, "--out", "scores")
    assert "test/grid" not in OfflineRun.all_in("scores")[0].keys


def test_an_evaluation_names_the_run_it_scored(finished_run):
    shutil.copytree(finished_run, "run", symlinks=True)
    run("evaluate", "run")
    [logged] = OfflineRun.all_in("run/evaluations/test")
    assert logged.config["run.scored.id"] == config("run")["run"]["id"] != logged.run.run_id
    assert (logged.run.job_type, logged.run.display_name) == ("evaluate", "run on test")


class Unavailable(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_error(503)


def test_a_failing_server_means_offline(monkeypatch, capsys):
    with serving(Unavailable) as address:
        monkeypatch.setenv("WANDB_BASE_URL", address)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
        train("run", "--trainer.max_steps", "2", wandb=True)
    assert "offline, as the server could not be used" in capsys.readouterr().out
    assert "test/l1" in OfflineRun.all_in("run")[0].summary
