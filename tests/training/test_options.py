"""Lightning's own options, and their effects."""

import csv
import time
from pathlib import Path

import pytest
import torch
from lightning import Callback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from perceptlab.callbacks.pixels import PixelScores
from tests.helpers import (
    DEMOS,
    OFFLINE,
    QUIET,
    REPO,
    SHORT,
    OfflineRun,
    assert_same_weights,
    checkpoint,
    curve,
    ended,
    metrics,
    run,
    started,
    train,
)
from tests.processes import Ranks

TOP_TWO = """--trainer.callbacks+ ModelCheckpoint
    --trainer.callbacks.monitor val/l1 --trainer.callbacks.save_top_k 2"""
PLATEAU = "--lr_scheduler ReduceLROnPlateau --lr_scheduler.patience 0 --lr_scheduler.threshold 0.99"


class Steps(Callback):
    """Keeps the length of each step of an SGD, over its rate, and counts the batches."""

    def on_train_start(self, trainer, pl_module):
        self.norms, self.ids = [], []
        for optimizer in trainer.optimizers:
            optimizer.register_step_post_hook(self.note)

    def note(self, optimizer, *_):
        weights = [w for group in optimizer.param_groups for w in group["params"]]
        grads = [w.grad for w in weights if w.grad is not None]
        self.norms.append(float(torch.nn.utils.get_total_norm(grads)))

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.ids.append(batch["id"].tolist())

    def on_train_end(self, trainer, pl_module):
        weights = [w.detach() for w in pl_module.parameters()]
        kinds = [type(optimizer).__name__ for optimizer in trainer.optimizers]
        seen = {"norms": self.norms, "ids": self.ids, "weights": weights, "kinds": kinds}
        torch.save(seen, f"steps{trainer.global_rank}.pt")


STEPS = "--trainer.callbacks+", f"{__name__}.Steps"


def needs(name, demo_run):
    return [f"--model.{n}={demo_run('critics')}" for n in ("critics", "judge") if "makeup" in name]


@pytest.mark.parametrize(
    ("name", "processes"), [("pix2pix/demo", 1), ("tagger/demo", 1), *((n, 2) for n in DEMOS)]
)
def test_the_usual_options_together(name, processes, demo_run):
    options = [
        "--trainer.max_steps",
        "4",
        "--trainer.log_every_n_steps",
        "1",
        "--trainer.precision",
        "bf16-mixed",
        "--trainer.accumulate_grad_batches",
        "2",
        "--trainer.gradient_clip_val",
        "0.001",
        "--trainer.limit_train_batches",
        "4",
        "--data.batch_size",
        "4",
        "--probe",
        "null",
        "--trainer.num_sanity_val_steps",
        "1",
        "--trainer.val_check_interval",
        "4",
        "--trainer.profiler",
        "simple",
        "--trainer.deterministic",
        "true",
        "--trainer.detect_anomaly",
        "true",
        "--trainer.logger",
        "CSVLogger",
        "--trainer.callbacks+",
        "LearningRateMonitor",
        "--trainer.callbacks+",
        "ModelCheckpoint",
        "--trainer.callbacks.save_top_k",
        "-1",
        "--lr_scheduler",
        "ExponentialLR",
        "--lr_scheduler.gamma",
        "0.5",
        "--lr_scheduler.interval",
        "step",
    ]
    options += ["--optimizer=SGD", "--optimizer.lr=0.01"] * (processes - 1)
    command = "train", name, *options, *STEPS, *needs(name, demo_run), "--out", "run"
    with Ranks(*command, count=processes) as ranks:
        ranks.output(*[0] * processes)

    first, *others = (torch.load(f"steps{rank}.pt") for rank in range(processes))
    assert set(first["kinds"]) == {"SGD" if others else "AdamW"}
    assert len(first["ids"]) == 8
    assert first["norms"] == pytest.approx([0.001] * 4 * len(first["kinds"]), rel=0.01)
    for other in others:
        torch.testing.assert_close(first["weights"], other["weights"], rtol=0, atol=0)
    steps, rates = zip(*curve("run", "train/lr"), strict=True)
    assert steps == (1, 2, 3, 4)
    assert rates == pytest.approx([(0.01 if others else rates[0]) / 2**n for n in range(4)])
    assert [
        step for step, _ in curve("run", checkpoint("run")["perceptlab"]["settings"]["monitor"])
    ] == [2, 4]
    assert len([*Path("run").glob("epoch=*.ckpt")]) == 2
    assert "training_step" in next(Path("run").glob("fit-profile*.txt")).read_text()
    [table] = Path("run").rglob("metrics.csv")
    columns = table.read_text().splitlines()[0]
    assert "lr-" in columns
    assert "test/" in columns


def test_a_gan_accumulates_the_gradient_of_the_larger_batch():
    options = "--optimizer=SGD", "--model.lr=0", "--trainer.max_steps=1", "--speed=plain", *STEPS
    no_batch_norm = (
        "--model.discriminator_depth=0",
        "--model.depth=1",
        "--data.jitter=0",
        "--data.flip=false",
    )
    norms = []
    for size, batches in [(8, 1), (2, 4)]:
        sizes = f"--data.batch_size={size}", f"--trainer.accumulate_grad_batches={batches}"
        train(f"run{size}", *options, *no_batch_norm, *sizes)
        norms.append(torch.load("steps0.pt")["norms"])
    assert norms[0] == pytest.approx(norms[1], rel=1e-4)


@pytest.mark.parametrize("recipe", [SHORT, ["tagger/demo", "--trainer.check_val_every_n_epoch=2"]])
def test_a_plateau_counts_validations_and_resumes_exactly_without_trust(recipe, monkeypatch):
    options = f"""--optimizer RMSprop --optimizer.momentum 0.5 {PLATEAU} --trainer.max_epochs 6
        --trainer.limit_train_batches 3 --trainer.accumulate_grad_batches 2 --data.batch_size 4
        --lr_scheduler.monitor {"val/l1" if recipe is SHORT else "val/loss"}
        --trainer.check_val_every_n_epoch 2 --trainer.log_every_n_steps 1""".split()
    run("train", *recipe, *options, *OFFLINE, "--out", "whole")
    rates = [rate for _, rate in curve("whole", "train/lr")]
    assert rates == pytest.approx([rates[0]] * 8 + [rates[0] / 10] * 4)
    run("train", *recipe, *options, *OFFLINE, "--trainer.max_epochs=4", "--out", "run")
    run("train", "--resume", "run", "--trainer.max_epochs=6")
    assert_same_weights("run", "whole")


def test_one_cycle_is_stretched_over_the_run_and_the_monitor_sees_each_steps_rate():
    monitor = (
        "--trainer.callbacks+=LearningRateMonitor",
        "--trainer.callbacks.logging_interval=step",
        "--trainer.max_steps=10",
    )
    train("cycle", *monitor, "--lr_scheduler=OneCycleLR", "--lr_scheduler.max_lr=0.1")
    rates = [rate for _, rate in curve("cycle", "train/lr")]
    assert rates[2] == pytest.approx(0.1)
    assert rates[-1] < 1e-5
    train("own", *monitor)
    seen, used = ([rate for _, rate in curve("own", key)] for key in ("lr-AdamW", "train/lr"))
    assert seen == pytest.approx(used)


def test_other_loggers_get_numbers_and_pictures_beside_wandb():
    loggers = (
        "--trainer.logger+",
        "TensorBoardLogger",
        "--trainer.logger+=CSVLogger",
        "--trainer.logger.name=csv",
    )
    train("run", *loggers, "--trainer.max_steps=2", "--trainer.profiler=pytorch", wandb=True)
    events = EventAccumulator("run/lightning_logs/version_0").Reload()
    assert {"val/grid", "test/grid"} <= set(events.Tags()["images"])
    assert events.Scalars("test/l1")[0].value == pytest.approx(metrics("run")["test/l1"])
    rows = csv.DictReader(Path("run/csv/version_0/metrics.csv").read_text().splitlines())
    assert sum(bool(row["train/l1"]) for row in rows) == 2
    assert "train/l1" in OfflineRun.all_in("run")[0].keys
    assert "Self CPU" in Path("run/fit-profile.txt").read_text()
    assert {path.name for path in Path().iterdir()} == {"run"}


def test_the_top_checkpoints_are_kept_also_when_the_run_moves():
    train("first", *TOP_TWO.split(), "--trainer.callbacks.save_last=true", "--trainer.max_epochs=2")
    Path("first").rename("run")
    run("train", "--resume", "run", "--trainer.max_epochs=4")
    best = sorted(curve("run", "val/l1"), key=lambda point: point[1])[:2]
    kept = {f"epoch={step // 8 - 1}-step={step}" for step, _ in best}
    assert {path.stem for path in Path("run").glob("*.ckpt")} == {"last", "best", *kept}
    run("evaluate", f"run/{min(kept)}.ckpt", *OFFLINE)
    assert metrics("run/evaluations/test")["test/n"] == 11


@pytest.mark.parametrize(
    "options",
    [
        "--trainer.callbacks+=ModelCheckpoint --trainer.callbacks.dirpath=elsewhere",
        "--trainer.callbacks+=ModelCheckpoint --trainer.callbacks.filename=../outside",
        "--trainer.logger=CSVLogger --trainer.logger.name=../outside",
        "--lr_scheduler=LambdaLR --lr_scheduler.lr_lambda=perceptlab.runs.task.one_cycle",
    ],
)
def test_what_reaches_out_of_a_run_is_trusted_when_typed_but_not_when_stored(options, refused):
    train("run", *options.split(), "--trainer.max_steps=1")
    assert "--trust" in refused("train", "--resume", "run")
    run("train", "--resume", "run", "--trust", "--trainer.max_steps=2")


@pytest.mark.parametrize("batches", [2, 0.25])
def test_overfitting_repeats_its_batches(batches):
    train("run", f"--trainer.overfit_batches={batches}", "--trainer.max_epochs=3", *STEPS)
    ids = torch.load("steps0.pt")["ids"]
    assert ids == ids[:2] * 3


def test_reloading_the_loaders_and_checking_first_change_no_weight(finished_run, capsys):
    options = "--trainer.reload_dataloaders_every_n_epochs=1", "--trainer.num_sanity_val_steps=2"
    more = "--trainer.enable_model_summary=true", "--trainer.callbacks+=TQDMProgressBar"
    train("run", *options, *more, "--trainer.inference_mode=false")
    assert_same_weights("run", finished_run)
    assert "Trainable params" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--trainer.precision=bf16-true", "kept in float32"),
        ("--trainer.strategy=ddp_spawn", "auto or ddp"),
        ("--trainer.barebones=true", "needs its logs"),
        ("--trainer.default_root_dir=here", "--out"),
        ("--trainer.log_every_n_steps=0", "at least 1"),
        (
            "--trainer.val_check_interval=99 --trainer.check_val_every_n_epoch=1",
            "val_check_interval",
        ),
        ("--trainer.limit_test_batches=0.1", "none of the 3 batches"),
        ("--trainer.callbacks+=LearningRateFinder", "Tuner"),
        ("--trainer.callbacks+=WeightAveraging", "best.ckpt"),
        ("--trainer.callbacks+=ModelCheckpoint --trainer.callbacks.filename=best", "run's own"),
        ("--trainer.logger=WandbLogger --trainer.logger.log_model=true", "--upload_checkpoint"),
        ("--optimizer=Adamm", "takes ASGD"),
        ("--optimizer=LBFGS", "LBFGS needs"),
        ("--optimizer=SGD --optimizer.momentun=1", "momentun"),
        ("--optimizer.lr=1", "must come after --optimizer"),
        ("--lr_scheduler=StepLR", "step_size"),
        ("--lr_scheduler=ReduceLROnPlateau --monitor=null", "--lr_scheduler.monitor"),
    ],
)
def test_what_cannot_work_is_refused_before_training(options, reason, refused):
    assert reason in refused("train", *SHORT, *QUIET, *options.split(), "--out", "run")
    assert not Path("run").exists()


def test_a_smoke_test_of_several_batches_feeds_callbacks_that_log(capsys):
    train("run", "--trainer.fast_dev_run=2", "--trainer.callbacks+=LearningRateMonitor")
    assert "step 2" in capsys.readouterr().out


def test_a_mistake_is_refused_before_the_first_stage(refused):
    assert "step_size" in refused("train", "makeup/demo", "--lr_scheduler=StepLR", "--out", "run")
    assert not Path("run").exists()


class SlowScores(PixelScores):
    def score(self, rows, report):
        time.sleep(6 * (report.split == "test"))
        return super().score(rows, report)


def test_the_others_outwait_their_timeout_while_the_first_scores():
    Path("slow.yaml").write_text(f"""
        callbacks: {{pixels: {{class_path: {__name__}.SlowScores}}}}
        trainer: {{strategy: {{class_path: DDPStrategy, init_args: {{timeout: "0:00:04"}}}}}}
    """)
    timed = "--trainer.val_check_interval=00:00:00:01", "--trainer.max_steps=16"
    with Ranks("train", *SHORT, *QUIET, *timed, "--config", "slow.yaml", count=2) as ranks:
        assert "test/l1" in ranks.output(0, 0)


def test_a_slurm_job_of_one_task_uses_all_its_devices():
    job = {
        "SLURM_NTASKS": "1",
        "SLURM_JOB_NAME": "job",
        "SLURM_PROCID": "0",
        "OMP_NUM_THREADS": "1",
    }
    options = "--trainer.devices=2", "--trainer.max_steps=2"
    with started(REPO / "train.py", *SHORT, *QUIET, *options, **job) as process:
        assert "2 x cpu" in ended(process)
