"""Two CPU processes, as Lightning, torchrun and SLURM start them."""

import contextlib
import signal
from pathlib import Path

import pytest
import torch

from tests.helpers import (
    OFFLINE,
    REPO,
    SHORT,
    OfflineRun,
    assert_same_weights,
    checkpoint,
    ended,
    metrics,
    run,
    started,
)
from tests.probes import attach
from tests.processes import Ranks, unused_port

TRAIN = [
    REPO / "train.py",
    *SHORT,
    "--trainer.precision",
    "32-true",
    *attach("SignalAt", "Witness"),
]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def two_process_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("ddp")
    with contextlib.chdir(home), started(*TRAIN, "--trainer.devices", "2", **ONE_THREAD) as process:
        assert ended(process).count("test/n") == 1
    [folder] = (home / "checkpoints").iterdir()
    return folder


def test_ranks_share_weights_but_not_samples_or_noise(two_process_run):
    first, second = (torch.load(two_process_run.parents[1] / f"rank{i}.pt") for i in range(2))
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    assert sorted(first["ids"][:16] + second["ids"][:16]) == list(range(32))
    assert not set(first["noise"]) & set(second["noise"])
    assert checkpoint(two_process_run)["global_step"] == 20
    assert len(OfflineRun.all_in(two_process_run)) == 1


def test_metrics_equal_those_of_one_process_on_an_odd_set(two_process_run):
    run(
        "evaluate", two_process_run, "--out", "one", "--speed", "plain", "--trainer.logger", "false"
    )
    assert metrics("one")["test/n"] == 11
    assert metrics(two_process_run, "test/") == pytest.approx(metrics("one"), rel=1e-4)


def test_sigterm_to_one_rank_then_resuming_under_torchrun(two_process_run):
    signalled = {"SIGNAL_STEP": "6", "SIGNAL": str(signal.SIGTERM.value), "RANK_TO_SIGNAL": "1"}
    with Ranks("train", *TRAIN[1:], "--out", "run", count=2, **signalled) as ranks:
        ranks.output(143, 0)
    assert checkpoint("run")["global_step"] == 8
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-port",
        unused_port(),
    ]
    with started(
        *torchrun, "-m", "perceptlab", "train", "--resume", "run", "--trust", **ONE_THREAD
    ) as process:
        ended(process)
    assert_same_weights("run", two_process_run)


def test_two_torchrun_nodes(two_process_run):
    nodes = ["--nnodes", "2", "--master-addr", "127.0.0.1", "--master-port", unused_port()]
    torchrun, command = ["-m", "torch.distributed.run", *nodes], [*TRAIN, "--out", "run"]
    with (
        started(*torchrun, "--node-rank", "0", *command, **ONE_THREAD) as first,
        started(*torchrun, "--node-rank", "1", *command, **ONE_THREAD) as second,
    ):
        assert "2 x cpu" in ended(first)
        assert "test/n" not in ended(second)
    assert_same_weights("run", two_process_run)


def test_a_probe_scores_alike_on_two_processes_and_changes_no_weight():
    command = "train", "verifier/demo", "--trainer.max_steps=4", "--speed=plain", *OFFLINE
    for out, options in {"probed": [], "alone": ["--probe=null"]}.items():
        with Ranks(*command, *options, "--out", out, count=2) as ranks:
            ranks.output(0, 0)
    assert_same_weights("probed", "alone")
    run("evaluate", "probed", "--speed=plain", "--out", "one", *OFFLINE)
    assert metrics("one", "test/probe")
    assert metrics("probed", "test/probe") == pytest.approx(metrics("one", "test/probe"), abs=1e-4)


def test_two_slurm_nodes(two_process_run):
    job = {
        **{"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "test", "SLURM_NODELIST": "127.0.0.1"},
        **{
            "SLURM_NTASKS": "2",
            "SLURM_NNODES": "2",
            "SLURM_NTASKS_PER_NODE": "1",
            "SLURM_LOCALID": "0",
        },
        **{"MASTER_PORT": str(unused_port()), **ONE_THREAD},
    }
    with (
        Ranks("train", *TRAIN[1:], SLURM_PROCID="0", SLURM_NODEID="0", **job) as first,
        Ranks("train", *TRAIN[1:], SLURM_PROCID="1", SLURM_NODEID="1", **job) as second,
    ):
        assert "2 x cpu" in first.output(0)
        assert "test/n" not in second.output(0)
    [folder] = Path("checkpoints").iterdir()
    assert_same_weights(folder, two_process_run)


def test_flags_that_contradict_the_launcher_are_refused(monkeypatch, refused):
    for name, value in {
        "TORCHELASTIC_RUN_ID": "1",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert "--trainer.devices 2" in refused("train", *SHORT, "--trainer.devices", "1")
