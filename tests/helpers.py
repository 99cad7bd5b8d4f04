"""Running the commands, and reading what they leave."""

import contextlib
import functools
import http.server
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import torch
import yaml

from perceptlab.cli import main
from perceptlab.config.classes import import_class
from perceptlab.config.recipes import find_recipe, load_recipe, recipe_names
from perceptlab.runs.folder import read_history
from perceptlab.runs.task import Task
from perceptlab.tracking.wandb_logs import read_records

REPO = Path(__file__).parent.parent
OFFLINE = ["--trainer.logger", "false"]
QUIET = [*OFFLINE, "--callbacks.som", "null"]
# Five epochs of eight steps, with dropout in the generator and a validation after each.
SHORT = [
    *("pix2pix/demo", "--model.depth", "6", "--data.size", "64", "--model.width", "4"),
    *("--trainer.max_epochs", "5", "--trainer.check_val_every_n_epoch", "1"),
    *("--trainer.log_every_n_steps", "1"),
]


def trains(name):
    model = import_class(load_recipe(find_recipe(name))["model"]["class_path"], Task)
    return model.training_step is not Task.training_step


DEMOS = [name for name in recipe_names() if name.endswith("/demo") and trains(name)]


def run(*arguments):
    assert main([str(word) for word in arguments]) == 0


def train(out, *options, wandb=False):
    extras = [] if wandb else QUIET
    run("train", *SHORT, "--out", out, *extras, *options)
    return Path(out)


def stop_at(monkeypatch, step, *arguments, number=signal.SIGTERM):
    """Train with the `SignalAt` probe attached, until its signal stops the run."""
    with monkeypatch.context() as patch:
        patch.setenv("SIGNAL_STEP", str(step))
        patch.setenv("SIGNAL", str(number.value))
        assert main(["train", *map(str, arguments)]) == 128 + number


@contextlib.contextmanager
def started(*arguments, **env):
    """Python as a process group of its own, killed whole when the block ends."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(REPO), **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ended(process, status=0):
    output, _ = process.communicate(timeout=240)
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def history(folder):
    return read_history(Path(folder, "history.jsonl"))


def curve(folder, key):
    return [(row["step"], row[key]) for row in history(folder) if key in row]


def metrics(folder, prefix=""):
    found = json.loads(Path(folder, "metrics.json").read_text())
    return {key: value for key, value in found.items() if key.startswith(prefix)}


def config(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def checkpoint(folder, name="last"):
    return torch.load(Path(folder, f"{name}.ckpt"), weights_only=True)


def assert_same_weights(first, second):
    for name in ("last", "best"):
        a, b = checkpoint(first, name), checkpoint(second, name)
        assert a["global_step"] == b["global_step"]
        a, b = a["state_dict"], b["state_dict"]
        assert a.pop("_extra_state", None) == b.pop("_extra_state", None)
        torch.testing.assert_close(a, b, rtol=0, atol=0)


@contextlib.contextmanager
def serving(handler=http.server.SimpleHTTPRequestHandler, **options):
    """A loopback web server, and its address."""
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(handler, **options)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class OfflineRun:
    """What W&B would upload from one `.wandb` file."""

    def __init__(self, path):
        self.files = path.parent / "files"
        self.rows, self.config, self.summary, self.axes = [], {}, {}, {}
        for record in read_records(path.read_bytes()):
            kind = record.WhichOneof("record_type")
            if kind == "run":
                self.run = record.run
            elif kind == "history":
                self.rows.append(self._values(record.history.item))
            elif kind in ("config", "summary"):
                getattr(self, kind).update(self._values(getattr(record, kind).update))
            elif kind == "metric":
                self.axes[record.metric.glob_name or record.metric.name] = record.metric.step_metric
            elif kind == "exit":
                self.exit_code = record.exit.exit_code
        self.keys = {key for row in self.rows for key in row}

    @classmethod
    def all_in(cls, folder):
        return [cls(path) for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb"))]

    @staticmethod
    def _values(items):
        return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}
