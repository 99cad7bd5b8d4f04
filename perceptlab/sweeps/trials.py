"""Training a sweep's trials one after another, each in a process and a folder of its own."""

import json
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from perceptlab.config.recipes import Config
from perceptlab.console import say
from perceptlab.errors import Halt, UserError, bullets
from perceptlab.runs.folder import RunFolder
from perceptlab.signals import STOP_SIGNALS, handling
from perceptlab.storage import short_hash

MISTAKES_AT_THE_START = 2  # in a row, which show that the fault is not one trial's


def run_trials(
    arguments: Sequence[str], trials: Sequence[Config], out: Path, trust: bool
) -> dict[Path, bool]:
    """Finish each trial that `out` does not hold yet, and say of each folder whether it finished.

    A folder's name follows from its trial's arguments, so there is no other state to lose.
    """
    finished: dict[Path, bool] = {}
    for number, trial in enumerate(trials, 1):
        values = {k: v if isinstance(v, str) else json.dumps(v) for k, v in trial.items()}
        options = [f"--{name}={value}" for name, value in values.items()]
        label = re.sub(r"[^\w.]+", "-", "_".join(values.values()))[:60].strip(".-")
        folder = RunFolder(out / f"{label}-{short_hash(*arguments, *options)[:6]}")
        done = folder.metrics.exists()
        say(f"\nTrial {number} of {len(trials)}{', done' * done}: {' '.join(options)}")
        if not done and folder.config.exists():
            _train(["--resume", folder.path, *["--trust"] * trust])
        elif not done:
            _train([f"--group={out.absolute().name}", *arguments, *options, "--out", folder.path])
        finished[folder.path] = folder.metrics.exists()
        if number == MISTAKES_AT_THE_START and not any(path.exists() for path in finished):
            raise UserError(f"The first trials could not start:{bullets(list(finished))}")
    return finished


def _train(arguments: Sequence[object]) -> None:
    """Train to the end or until a signal, which is passed on so that the run saves."""
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        process.send_signal(signal.SIGTERM)

    command = [sys.executable, "-m", "perceptlab", "train", *map(str, arguments)]
    with subprocess.Popen(command) as process, handling(pass_on):
        process.wait()
    if received or process.returncode - 128 in STOP_SIGNALS:
        status = 128 + received[0] if received else process.returncode
        raise Halt("The sweep has stopped. The same command continues it.", status)
