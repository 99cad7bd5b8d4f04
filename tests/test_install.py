"""An installed copy, outside the checkout, with a user's own task."""

import re
import subprocess
import sys
from pathlib import Path

from tests.helpers import REPO, checkpoint, ended, metrics, run, started


def test_the_wheel_runs_a_demo(tmp_path):
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", "site", REPO], check=True)
    assert Path("site/perceptlab/configs/pix2pix/demo.yaml").exists()
    command = [
        "site/bin/perceptlab",
        "train",
        "pix2pix/demo",
        "--trainer.max_steps",
        "2",
        "--out",
        "run",
    ]
    with started(*command, PYTHONPATH=str(tmp_path / "site")) as process:
        assert "perceptlab evaluate run" in ended(process)
    assert "git: null" in Path("run/config.yaml").read_text()


def test_help_imports_nothing_heavy():
    with started("-X", "importtime", "-m", "perceptlab", "train", "--help") as process:
        output = ended(process)
    assert "--resume" in output
    assert "torch" not in output


def test_the_manuals_own_task(refused, monkeypatch):
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    page = (REPO / "docs/adding-a-task.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    options = ["--data.demo", "true", "--trainer.logger", "false"]
    run("train", "shades/recipe.yaml", *options, "--out", "run")
    assert metrics("run")["test/accuracy"] > 0.9
    assert checkpoint("run")["hyper_parameters"]["labels"] == ["dark", "light"]
    assert "--trust" in refused("evaluate", "run")
    run("evaluate", "run", "--trust", "--out", "scores", "--trainer.logger", "false")
    assert metrics("scores") == metrics("run", "test/")
