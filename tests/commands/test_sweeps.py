"""Sweep files, and running them without W&B."""

import os
import signal
from pathlib import Path

import pytest
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from perceptlab.callbacks.scorer import declarations
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import parse_settings
from perceptlab.config.recipes import flatten
from perceptlab.sweeps.files import read_sweep
from perceptlab.tracking.wandb_runs import BEST
from perceptlab.training.sources import recipe_config
from tests.helpers import REPO, config, ended, history, run, started

COMMAND = ["${env}", "python", "${program}", "pix2pix/demo", "${args}"]


def sweep_file(**content):
    Path("sweep.yaml").write_text(yaml.safe_dump({"command": COMMAND, "method": "grid"} | content))
    return Path("sweep.yaml")


@pytest.mark.parametrize("file", sorted((REPO / "sweeps").iterdir()), ids=lambda file: file.stem)
def test_what_the_agent_passes_reaches_the_settings(file):
    sweep = read_sweep(file, count=1)
    [trial], (recipe, *fixed) = sweep.trials, sweep.arguments
    flags = create_sweep_command_args({"args": {k: {"value": v} for k, v in trial.items()}})["args"]
    settings = parse_settings(recipe_config(recipe, trust=False), [*fixed, *flags])
    wanted = {name: None if value == "null" else value for name, value in trial.items()}
    assert wanted.items() <= flatten(settings.as_config()).items()
    assert sweep.metric == settings.monitor
    assert yaml.safe_load(file.read_text())["metric"]["goal"].startswith(settings.mode)
    declared = declarations(import_class(c.class_path, object) for c in settings.callbacks.values())
    summarise = BEST[declared["metrics"][sweep.metric.removeprefix("val/")]["goal"]]
    assert summarise.__name__ == settings.mode


def test_random_draws_keep_to_their_distributions_and_do_not_change():
    parameters = {
        "model": {
            "parameters": {"lr": {"distribution": "log_uniform_values", "min": "1e-4", "max": 1}}
        },
        "depth": {"min": 2, "max": 4},
        "width": {"distribution": "q_uniform", "min": 8, "max": 32, "q": 8},
        "head": {"values": ["a", None]},
    }
    file = sweep_file(method="random", run_cap=200, parameters=parameters)
    trials = read_sweep(file, None).trials
    assert read_sweep(file, 5).trials == trials[:5]
    assert 80 < sum(1e-4 <= trial["model.lr"] < 0.01 for trial in trials) < 120
    assert {trial["depth"] for trial in trials} == {2, 3, 4}
    assert {trial["width"] for trial in trials} == {8, 16, 24, 32}
    assert {trial["head"] for trial in trials} == {"a", None}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "lacks 'parameters'"),
        ({"parameters": {"a": 3}}, "a needs `value:`"),
        ({"parameters": {"a": {"min": 0.1, "max": 1}}}, "needs a list of `values`"),
        ({"parameters": {"a": {"value": 1}}, "method": "bayes"}, "only grid and random"),
        ({"parameters": {"a": {"value": 1}}, "method": "random"}, "run_cap"),
        ({"parameters": {k: {"min": 0, "max": 99} for k in "abcdef"}}, "10,000 trials"),
        ({"parameters": {"a": {"value": 1}}, "command": ["python", "train.py"]}, "name a recipe"),
    ],
)
def test_mistakes(content, message, refused):
    assert message in refused("sweep", sweep_file(**content))


def test_an_interrupted_sweep_goes_on_and_ends_with_its_page(capsys):
    file = sweep_file(parameters={"model.lr": {"values": [0.001]}}, metric={"name": "val/l1"})
    command = ["sweep", file, "--seeds", "0-1", "--trainer.logger=false", "--trainer.max_steps=40"]
    with started("-m", "perceptlab", *command) as process:
        while not any(map(history, Path().glob("checkpoints/*/*"))):
            assert process.poll() is None, process.stdout.read()
        os.kill(process.pid, signal.SIGTERM)
        assert "The same command continues it" in ended(process, status=143)
    run(*command)
    runs = sorted(Path().glob("checkpoints/sweep-sweep/*/"))
    assert [config(folder)["seed_everything"] for folder in runs] == [0, 1]
    assert Path("checkpoints/sweep-sweep/compare.html").exists()
    run(*command)
    assert capsys.readouterr().out.count(", done") == 2
