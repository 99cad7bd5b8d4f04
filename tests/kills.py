"""Kill training at random moments, and check that it ends as a run that never stopped does.

    python -m tests.kills [--kills 100] [--seed 0]

Each run starts with an empty cache, and downloads its data from a loopback server.
"""

import argparse
import collections
import contextlib
import functools
import http.server
import itertools
import multiprocessing.connection
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from perceptlab.config.classes import import_class
from perceptlab.config.recipes import find_recipe, load_recipe
from perceptlab.console import say, show_table
from perceptlab.data.module import TaskData
from perceptlab.downloads import download_archive
from tests.helpers import DEMOS, assert_same_weights, metrics, serving
from tests.processes import Ranks

# Where a kill is aimed: a part of the path that is then being written, and the odds at each access.
AIMS = {
    "a download": ("/.archive", 1),
    "building the cache": ("decoded/.partial-", 0.3),
    "a save": (".ckpt", 0.1),
    "any moment": ("", 0),
}
STEPS = 24


class SlowFiles(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, outputfile):
        with contextlib.suppress(ConnectionError):
            outputfile.write(source.read(1000))
            time.sleep(0.1)
            super().copyfile(source, outputfile)

    def log_message(self, *arguments):
        pass


class Trial:
    """A demo recipe, its run that never stopped, and runs that are killed. Works in `.`."""

    def __init__(self, recipe, server, processes=1, options=()):
        task = recipe.split("/")[0]
        self.url, self.processes = f"{server}/{task}.tar", processes
        self.start = [recipe, f"--trainer.max_steps={STEPS}", "--trainer.max_epochs=-1"]
        self.start += ["--save_every=0", *options]
        if not Path(f"{task}.tar").exists():
            data = import_class(load_recipe(find_recipe(recipe))["data"]["class_path"], TaskData)
            data().generate(Path(task))
            shutil.make_archive(task, "tar", task)
        began = time.monotonic()
        self.whole = self._finish(_new_run())
        self.seconds = time.monotonic() - began

    def survive(self, aims, rng):
        """Kill one run for each aim in turn, finish it, and list the kills that met it alive."""
        run, kills = _new_run(), []
        for aim in aims:
            number = rng.choice([signal.SIGKILL, signal.SIGTERM])
            reached, tell = multiprocessing.Pipe(duplex=False)
            with self._launch(run, (*AIMS[aim], rng.random(), tell)) as ranks:
                ends = [process.sentinel for process in ranks.processes]
                wait = self.seconds * (2 if AIMS[aim][1] else rng.uniform(0.05, 0.8))
                if {*ends} & {*multiprocessing.connection.wait([reached, *ends], wait)}:
                    ranks.output(*[0] * self.processes)
                    break
                ranks.signal(number)
                assert None not in ranks.statuses(), f"A rank outlives {number.name}."
                kills.append((aim if reached.poll() else "any moment", number.name, self.processes))
        self._finish(run)
        assert_same_weights(run, self.whole)
        assert metrics(run, "test/") == metrics(self.whole, "test/")
        return kills

    def _finish(self, run):
        with self._launch(run, None) as ranks:
            ranks.output(*[0] * self.processes)
        return run

    def _launch(self, run, aim):
        begun = (run / "config.yaml").exists()
        return Ranks(
            *("train", "--resume", run) if begun else ("train", *self.start, "--out", run),
            count=self.processes,
            prepare=functools.partial(_prepare, self.url, aim),
            PERCEPTLAB_CACHE=run.parent / "cache",
            WANDB_MODE="offline",
            WANDB_ERROR_REPORTING="false",
            CUDA_VISIBLE_DEVICES="",
        )


def _new_run():
    return Path(tempfile.mkdtemp(dir="."), "run").absolute()


def _prepare(url, aim):
    TaskData.folder = lambda self: download_archive(url, self.cache / "download")
    if aim:
        part, odds, seed, tell = aim
        rng = random.Random(seed)

        def watch(event, arguments):
            path = str(arguments[0]) if event in ("open", "os.rename") else ""
            if ".partial-" in path and part in path and rng.random() < odds:
                tell.send_bytes(b"now")
                time.sleep(0.01)

        sys.addaudithook(watch)


def main(wanted, seed):
    rng, kills, runs = random.Random(seed), [], 0
    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.chdir(home),
        serving(SlowFiles, directory=home) as server,
    ):
        trial = functools.cache(lambda processes, recipe: Trial(recipe, server, processes))
        for processes, recipe in itertools.cycle(itertools.product([1, 2], DEMOS)):
            aims = [*AIMS, *rng.choices(["a save", "any moment"], k=5)]
            kills += trial(processes, recipe).survive(aims[: wanted - len(kills)], rng)
            runs += 1
            say(f"{recipe}, {processes} processes: the same weights. {len(kills)} kills so far.")
            if len(kills) == wanted:
                break
    counts = sorted(collections.Counter(kills).items())
    show_table(["during", "signal", "processes", "kills"], ([*kind, n] for kind, n in counts))
    say(f"All {runs} runs ended with the weights and scores of a run that never stopped.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    main(args.kills, args.seed)
