"""The online path, with the real client against a loopback server."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
import wandb
from hypothesis import given
from hypothesis import strategies as st
from lightning import Callback
from wandb.proto.wandb_internal_pb2 import Record

from perceptlab.callbacks.tagging import TagScores
from perceptlab.config.recipes import recipe_names
from perceptlab.tracking import syncing
from perceptlab.tracking.history import HistoryLogger
from perceptlab.tracking.wandb_logs import framed, read_records
from perceptlab.tracking.wandb_runs import RunWandbLogger
from tests.helpers import config, curve, ended, metrics, run, started, train
from tests.wandb_server import ENTITY, logged_in

BRIEF = ("--trainer.max_steps", "3", "--callbacks.som", "null")


@pytest.fixture
def server(monkeypatch):
    wandb.teardown()
    with logged_in(monkeypatch) as found:
        yield found


def test_a_checkpoint_goes_up_and_is_evaluated_with_lineage(server, capsys, refused):
    train("run", *BRIEF, "--upload_checkpoint", "true", wandb=True)
    assert f"W&B      {server.address}" in capsys.readouterr().out
    name = f"model-{config('run')['run']['id']}"
    assert server.files[f"{name}/best.ckpt"] == Path("run/best.ckpt").read_bytes()
    sent = [
        (row["trainer/global_step"], row["train/l1"]) for row in server.rows if "train/l1" in row
    ]
    assert sent == curve("run", "train/l1") != []
    assert server.exits == [0]
    assert server.summary["val/l1"] == min(value for _, value in curve("run", "val/l1"))

    run("evaluate", f"{ENTITY}/perceptlab/{name}:best", "--out", "scores")
    assert metrics("scores") == metrics("run", "test/")
    use = server.asked("UseArtifact")[0]
    assert (use["artifactID"], use["runName"]) == (name, config("scores")["run"]["id"])
    assert config("scores")["run"]["scored"]["artifact"] == f"{ENTITY}/perceptlab/{name}:v0"
    assert "Could not fetch the artifact" in refused("evaluate", "perceptlab/absent:v0")


def test_an_offline_run_syncs_from_a_copy(facades, monkeypatch):
    options = "--data.root", facades, "--upload_checkpoint", "true", "--upload_media", "true"
    train("run", *BRIEF, *options, wandb=True)
    shutil.copytree("run", "copy")
    shutil.rmtree("run")
    with logged_in(monkeypatch) as server:
        run("sync", "copy")
    name = config("copy")["run"]["id"]
    assert {call["name"] for call in server.asked("UpsertBucket")} == {name}
    assert sum("train/l1" in row for row in server.rows) == 3
    assert any(file.endswith("/test/pixels_table.table.json") for file in server.files)
    assert any(file.startswith("media/images/test/grid") for file in server.files)
    assert server.files[f"model-{name}/best.ckpt"] == Path("copy/best.ckpt").read_bytes()


def log_scores(folder, scores, mode="offline"):
    """Start or resume a run that logs these values of `val/lwlrap`, and an artifact."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    history = HistoryLogger(Path(folder, "history.jsonl"), lambda: 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_DATA_DIR", str(Path(folder, "wandb").absolute()))
        name = Path(folder).name
        with wandb.init(id=name, dir=folder, project="p", mode=mode, resume="allow") as logged:
            tracker = RunWandbLogger(logged, lambda: 0, False, TagScores.metrics)
            for score in scores:
                for logger in (history, tracker):
                    logger.log_metrics({"val/lwlrap": score})
            if scores:
                artifact = wandb.Artifact(name, type="model")
                artifact.add_file(f"{folder}/history.jsonl", "best.ckpt", skip_cache=True)
                logged.log_artifact(artifact)
        wandb.teardown()


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_the_summary_is_the_best_number_also_after_resuming(mode, server):
    for scores, best in [([math.nan, 0.2, 0.7, 0.4], 0.7), ([], 0.7), ([0.5, math.nan], 0.7)]:
        server.summary = {}
        log_scores("run", scores, mode)
        if mode == "offline":
            run("sync", "run")
        assert server.summary["val/lwlrap"] == best
    curve = [row["val/lwlrap"] for row in server.rows]
    assert curve == pytest.approx([math.nan, 0.2, 0.7, 0.4, 0.5, math.nan], nan_ok=True)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(syncing, "RETRIES", 1)
    for kind in ("GRAPHQL", "FILE_STREAM", "FILE_TRANSFER"):
        for end in ("MIN", "MAX"):
            monkeypatch.setenv(f"WANDB_X_{kind}_RETRY_WAIT_{end}_SECONDS", "0.01")


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("UpsertBucket", 403),
        ("file_stream", 401),
        ("file_stream", 503),
        ("CreateRunFiles", 404),
        ("/store/config.yaml", 403),
        ("/store/first/best.ckpt", 502),
    ],
)
def test_a_refused_sync_fails_and_is_tried_again(request_text, status, server, refused, impatient):
    log_scores("first", [0.5])
    server.refusals = {request_text: status}
    message = refused("sync", "first")
    assert "first: " in message and (str(status) in message or status >= 500)
    assert not list(Path().rglob("*.synced"))
    server.refusals = {}
    run("sync", "first")
    assert server.summary["val/lwlrap"] == 0.5
    assert {"config.yaml", "first/best.ckpt"} <= server.files.keys()
    assert list(Path().iterdir()) == [Path("first")]


@pytest.mark.parametrize("request_text", ["UpsertBucket", "/store/config.yaml"])
def test_sync_gives_up_on_a_silent_server(request_text, server, refused, impatient, monkeypatch):
    monkeypatch.setattr(syncing, "PATIENCE", 1)
    log_scores("first", [0.5])
    server.silent_on = request_text
    assert "first: " in refused("sync", "first")
    assert not list(Path().rglob("*.synced"))


def test_failing_runs_do_not_stop_the_others(server, refused, capsys):
    for name in ("damaged", "refused", "unreadable", "whole"):
        log_scores(f"runs/{name}", [0.5])
    damaged, _, unreadable, _ = sorted(Path("runs").glob("*/wandb/offline-*/*.wandb"))
    damaged.write_bytes(b"no log" * 9)
    unreadable.unlink()
    unreadable.mkdir()
    server.refusals = {"refused/file_stream": 403}
    message = refused("sync", "runs", "runs/whole")
    assert sorted(re.findall(r"runs/(\w+): ", message)) == ["damaged", "refused", "unreadable"]
    assert "runs/refused: the server answered 403" in message
    server.refusals = {}
    run("sync", "runs/refused", "runs/whole")
    assert "Already synced runs/whole" in capsys.readouterr().out
    assert len(server.rows) == 2


@pytest.mark.parametrize("kept", [0, -5])
def test_a_killed_run_syncs_with_what_was_resumed(kept, server, refused, capsys):
    log_scores("run", [0.5])
    [log] = Path("run").glob("wandb/offline-*/*.wandb")
    log.write_bytes(log.read_bytes()[:kept])
    if kept:
        server.refusals = {"file_stream": 403}
        assert "run: the server answered 403" in refused("sync", "run")
        server.refusals = {}
    run("sync", "run")
    assert "was killed" in capsys.readouterr().out
    assert not list(Path().rglob("*.synced"))
    log.parent.rename(log.parent.with_name("offline-run-20200101_000000-run"))
    log_scores("run", [0.7])
    run("sync", "run")
    assert server.summary["val/lwlrap"] == 0.7
    assert len(list(Path("run").glob("wandb/offline-*/*.synced"))) == 2


def test_a_sweeps_agent_gets_the_run_and_not_its_stages(server, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    monkeypatch.setenv("WANDB_RUN_ID", "chosen")
    run("train", "makeup/demo", "--trainer.max_steps=1", "--probe=null", "--out", "run")
    sweeps = {call["name"]: call.get("sweep") for call in reversed(server.asked("UpsertBucket"))}
    assert sweeps == {"chosen": "sweep1", "chosen-critics": None, "chosen-judge": None}
    assert config("run")["run"]["id"] == "chosen"


class Outage(Callback):
    server = None

    def on_train_batch_end(self, *_):
        self.server.failing = True


def test_a_server_that_fails_midway_loses_nothing(server, monkeypatch, capsys):
    monkeypatch.setattr(Outage, "server", server)
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    monkeypatch.setenv("WANDB_HTTP_TIMEOUT", "1")
    train("run", *BRIEF, "--trainer.callbacks+", f"{__name__}.Outage", wandb=True)
    assert len(curve("run", "train/l1")) == 3 and "test/l1" in metrics("run")
    assert "perceptlab sync --online run" in capsys.readouterr().out
    assert list(Path("run/wandb").glob("run-*/*.wandb"))


@pytest.mark.parametrize("task", [name for name in recipe_names() if "/" not in name])
def test_dashboard(task, server, capsys):
    run("dashboard", task, "--project", "mine")
    [view] = server.asked("UpsertView2")
    assert (view["entityName"], view["projectName"]) == (ENTITY, "mine")
    section = json.loads(view["spec"])["section"]
    assert f'"{task}"' in json.dumps(section["runSets"][0]["filters"])
    assert "test/" in json.dumps(section["panelBankConfig"]["sections"][0])
    assert not re.search(r"val/\w+\.(max|min)", view["spec"])
    assert f"/{ENTITY}/mine?nw=" in capsys.readouterr().out


def test_a_runs_dashboard_comes_from_its_record_without_torch(finished_run, server):
    program = f"""
import sys
sys.modules["torch"] = None
from perceptlab.cli import main
sys.exit(main(["dashboard", {str(finished_run)!r}]))
"""
    with started("-c", program) as process:
        ended(process)
    [view] = server.asked("UpsertView2")
    assert "test/psnr (higher is better)" in view["spec"]
    assert "val/grid" in view["spec"]


@given(st.lists(st.integers(0, 70_000) | st.integers(32_730, 32_770), max_size=4), st.integers(0))
def test_logs_survive_reframing_and_a_cut(lengths, cut):
    records = [Record(uuid="x" * length) for length in lengths]
    log = framed(b":W&B\xe1\xbe\x00", records)
    assert list(read_records(log)) == records
    kept = list(read_records(log[: cut % len(log)]))
    assert kept == records[: len(kept)]


def test_what_needs_an_account_says_so(refused):
    assert "wandb login" in refused("dashboard", "tagger")
    assert "wandb login" in refused("evaluate", "team/project/model-1:best")
