"""Commands in processes of their own, forked from one that has imported the libraries already."""

import contextlib
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

import torch

from perceptlab.cli import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("perceptlab.training.fitting", "perceptlab.training.evaluation", "timm"),
        *(f"lit_modules.{task}" for task in ("captioner", "makeup", "pix2pix", "tagger")),
        *(f"perceptlab.callbacks.{name}" for name in ("captions", "probe", "removal", "som")),
        *("matplotlib.figure", "matplotlib.backends.backend_agg", "sklearn.svm", "librosa.filters"),
    ]
)


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Ranks:
    """One command in `count` processes, with torchrun's variables. Each first calls `prepare`."""

    def __init__(self, *arguments, count=1, prepare=None, **env):
        self.log = Path(tempfile.mkdtemp(dir=".", prefix="log-"), "output").absolute()
        env = {**os.environ, **env}
        if count > 1:
            env |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": unused_port(), "GROUP_RANK": 0}
            env |= {"TORCHELASTIC_RUN_ID": 1, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
        self.processes = []
        for rank in range(count):
            own = env | {"RANK": rank, "LOCAL_RANK": rank} if count > 1 else env
            process = FORKS.Process(target=_command, args=(arguments, own, prepare, self.log))
            process.start()
            self.processes.append(process)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.signal(signal.SIGKILL)

    def signal(self, number):
        """Signal every rank with all that it has started, as a scheduler does."""
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                leads = process.exitcode is not None or os.getpgid(process.pid) == process.pid
                (os.killpg if leads else os.kill)(process.pid, number)  # if it has only just begun

    def statuses(self):
        """Wait for the end. A rank that hangs has the status None."""
        for process in self.processes:
            process.join(120)
        return [process.exitcode for process in self.processes]

    def output(self, *statuses):
        """What the ranks wrote, once they have ended with these statuses and no traceback."""
        found, text = self.statuses(), self.log.read_text()
        assert found == list(statuses), f"{found}\n{text}"
        assert "Traceback" not in text, text
        return text


def _command(arguments, env, prepare, log):
    os.setsid()
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in env.items()})
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    torch.set_num_threads(1)
    if prepare:
        prepare()
    sys.exit(main([str(word) for word in arguments]))
