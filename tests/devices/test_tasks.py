"""Every task from training to export: the demos in `make test`, the real ones in `test-gpu`."""

import math
from pathlib import Path

import onnxruntime
import pytest
import torch
from lightning import Callback

from benchmarks.sets import SETS
from benchmarks.training_step import SPEED_COLUMNS, Trainings
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import parse_settings
from perceptlab.console import show_table
from perceptlab.runs.loading import build_data
from perceptlab.runs.task import Task
from perceptlab.training.sources import model_config
from tests.devices.fakes import WATCHED, Watched
from tests.devices.sizes import (
    ACCELERATOR,
    END,
    FULL_SIZE,
    HERE,
    MAIN,
    ON_GPU,
    RECIPES,
    STOP,
    sized,
)
from tests.helpers import checkpoint, config, history, metrics, run, trains
from tests.probes import attach
from tests.processes import Ranks

pytestmark = pytest.mark.usefixtures("without_downloads")
TRAINED = [name for name in RECIPES if trains(name)]
TRUST = ["--trust"] * FULL_SIZE  # where the recipes of stages are files that `sized` wrote
ONE_BATCH = "--trainer.limit_test_batches=1"
# Other tests export the demos and train them on two processes, so one of them will do here.
ONE_DEMO = "tagger/demo"
NONDETERMINISTIC = {  # on CUDA, as docs/devices.md says
    "makeup": {"grid_sampler_2d_backward", "_upsample_bilinear2d_aa_backward"},
}


class FirstOutputs(Callback):
    """Keeps the model's outputs for the first test batch."""

    def on_test_batch_end(self, trainer, pl_module, outputs, batch, batch_idx, *_):
        if batch_idx == 0:
            FirstOutputs.kept = {name: value.cpu().float() for name, value in outputs.items()}


def evaluated(source, *options):
    keeping = "--trainer.callbacks+", f"{__name__}.FirstOutputs"
    run("evaluate", source, *HERE, *TRUST, *keeping, *options)
    return FirstOutputs.kept


def assert_plain_on_a_cpu_agrees(source, outputs):
    """Outputs are compared, not scores: those of a barely trained model turn on ties."""
    on_cpu = "--speed=plain", "--trainer.accelerator=cpu", ONE_BATCH
    expected = evaluated(source, *on_cpu, "--probe=null", "--out=on-cpu")
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        close = (outputs[name] - values).abs() <= 0.01 * values.abs().max()
        assert close.float().mean() >= (0.9 if ON_GPU else 1), name


def first_losses(folder):
    row = next(row for row in history(folder) if "train/lr" in row)
    keys = [key for key in row if key.startswith("train/")]
    return {key: row[key] for key in keys if not key.endswith(("_per_second", "_gradient"))}


def assert_predicts(folder):
    settings = parse_settings(model_config(str(folder), trust=FULL_SIZE)[0], [])
    if import_class(settings.model.class_path, Task).suffixes:
        data = build_data(settings)
        files = {sample.files[0] for sample in data.find(data.folder())[:2]}
        run("predict", folder, *files, *TRUST, "--out=predicted")
        assert any(path.stat().st_size for path in Path("predicted").glob("[!.]*.*"))


@pytest.mark.parametrize("name", TRAINED)
def test_a_task_trains_resumes_evaluates_predicts_and_exports(name):
    start = "train", sized(name), *HERE, "--trainer.log_every_n_steps=1"
    run(*start, "--trainer.max_steps", STOP)
    [folder] = Path("checkpoints").iterdir()
    run("train", "--resume", folder, *TRUST, "--trainer.max_steps", END)
    assert checkpoint(folder)["global_step"] == END

    as_in_training = [ONE_BATCH] * (config(folder)["trainer"]["limit_test_batches"] == 1)
    outputs, scores = evaluated(folder, *as_in_training), metrics(folder, "test/")
    again = metrics(folder / "evaluations/test")
    assert again == (pytest.approx(scores, rel=0.02, abs=0.01) if ON_GPU else scores)
    assert_plain_on_a_cpu_agrees(folder, outputs)

    stages = [f"--model.{stage}={folder / stage}" for stage in config(folder)["needs"]]
    unscored = [f"--callbacks.{scorer}=null" for scorer in config(folder)["callbacks"]]
    unscored += ["--probe=null", "--monitor=null", ONE_BATCH]
    plain = "--speed=plain", "--trainer.max_steps=1", "--trainer.limit_val_batches=1", "--out=plain"
    run(*start, *stages, *unscored, *plain, *WATCHED)
    assert first_losses(folder) == pytest.approx(first_losses("plain"), rel=0.1, abs=0.05)
    assert not Watched.kernels.not_on_mps
    assert Watched.kernels.nondeterministic <= NONDETERMINISTIC.get(name.split("/")[0], set())

    assert_predicts(folder)
    if FULL_SIZE or name == ONE_DEMO:
        run("export", folder, *TRUST, "--out=shipped")  # which checks the file against PyTorch
        assert onnxruntime.InferenceSession("shipped/model.onnx").get_inputs()


@pytest.mark.parametrize("name", [name for name in MAIN if not trains(name)])
def test_a_task_that_is_not_trained_evaluates(name):
    outputs = evaluated(sized(name), ONE_BATCH, "--out=here")
    assert all(map(math.isfinite, metrics("here").values()))
    assert_plain_on_a_cpu_agrees(sized(name), outputs)


@pytest.mark.skipif(ON_GPU and torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("name", [n for n in MAIN if n in TRAINED] if FULL_SIZE else [ONE_DEMO])
def test_two_processes_end_with_the_same_weights(name):
    options = *HERE, "--trainer.devices=2", "--trainer.max_steps", STOP, *attach("Witness")
    with Ranks("train", sized(name), *options, "--out=run", count=2) as ranks:
        assert f"2 x {ACCELERATOR}" in ranks.output(0, 0)
    first, second = (torch.load(f"rank{rank}.pt", "cpu") for rank in range(2))
    assert first["ids"] != second["ids"]
    for key, value in first["state"].items():
        assert not torch.is_tensor(value) or torch.equal(value, second["state"][key]), key


class InThisProcess(Trainings):
    def command(self, *arguments):
        run(*arguments, *HERE)


def test_the_speed_table(capsys):
    files, steps = (640, 30) if ON_GPU else (40, 1)
    rows = []
    for name in [name for name in MAIN if name in SETS] if ON_GPU else [ONE_DEMO]:
        (home := Path(name).absolute()).mkdir(parents=True)
        rows.append([name, *InThisProcess(name, [], home, files).speeds(steps, repeats=1)])
    assert all(fast > 0 and plain > 0 for _, fast, plain, *_ in rows)
    if FULL_SIZE:
        with capsys.disabled():
            show_table([f"samples/s on {ACCELERATOR}", *SPEED_COLUMNS], rows)
