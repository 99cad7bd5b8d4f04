"""An interrupted `predict` goes on where it stopped, and replaces nothing that is not its own."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import perceptlab
from lit_modules.captioner import inference as describing
from lit_modules.tagger.timeline import Timeline
from lit_modules.verifier import inference as embedding
from perceptlab.cli import main
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.runs import redrawing
from perceptlab.runs.journal import Journal
from perceptlab.runs.task import Task
from perceptlab.training.prediction import predict
from tests.helpers import ended, started

KILLED_AT_THE_THIRD = """
import os, sys
from perceptlab.cli import main
from lit_modules.tagger import inference as recordings
write = recordings.write_text
def dying(path, text):
    if path.name == "2.txt":
        os.kill(os.getpid(), 9)
    write(path, text)
recordings.write_text = dying
main(sys.argv[1:])
"""
KILLED_IN_A_PICTURE = """
import os, sys
from perceptlab.cli import main
from lit_modules.pix2pix import inference as translation
from perceptlab.runs import redrawing
redrawing.PHOTOS_AT_ONCE, write = 1, translation.write_image
def dying(path, image):
    write(path, image)
    if path.name == "5.png":
        os.kill(os.getpid(), 9)
translation.write_image = dying
main(sys.argv[1:])
"""


def write_inputs(suffix=".jpg"):
    """Six files, and a broken one near each end."""
    rng = np.random.default_rng(0)
    Path("in").mkdir()
    for file in (Path(f"in/{number}{suffix}") for number in range(6)):
        if suffix == ".wav":
            Sound(rng.normal(0, 0.1, 48000).astype(np.float32), 16000).save(file)
        else:
            Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(file)
    for name in ("0-broken", "9-broken"):
        Path(f"in/{name}{suffix}").touch()


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def command(monkeypatch):
    """Predict, perhaps with Ctrl-C at a file's start. Gives the status and the files worked on."""
    writing = Journal.writing
    for module in (describing, redrawing):
        monkeypatch.setattr(module, "PHOTOS_AT_ONCE", 2)
    monkeypatch.setattr(embedding, "BATCH", 2)

    def run(source, *options, out="out", stop=None):
        begun = []

        def watched(journal, *files, **how):
            begun.extend(file.stem for file in files)
            if stop is not None and any(stem == stop or stem > stop > "" for stem in begun):
                raise KeyboardInterrupt
            return writing(journal, *files, **how)

        with monkeypatch.context() as patch:
            patch.setattr(Journal, "writing", watched)
            return main(["predict", str(source), "in", "--out", out, *options]), set(begun) - {""}

    return run


@pytest.mark.parametrize("task", ["pix2pix", "makeup", "verifier", "captioner", "tagger"])
def test_the_same_command_goes_on(task, demo_run, command, capsys):
    write_inputs(".wav" if task == "tagger" else ".jpg")
    source = demo_run(task)
    capsys.readouterr()
    assert command(source, out="whole")[0] == 2
    failed = capsys.readouterr().err
    assert command(source, stop="3")[0] == 130
    assert command(source) == (2, {"3", "4", "5", "9-broken"})
    assert capsys.readouterr().err == failed
    assert content("out") == content("whole")
    assert not any(name.startswith(".") for name in content("out"))
    assert command(source) == (2, set())  # refused before any work
    assert "--overwrite" in capsys.readouterr().err


def test_a_verdict_follows_from_stored_embeddings(demo_run, command):
    write_inputs()
    for file in set(Path("in").iterdir()) - {Path("in/4.jpg"), Path("in/5.jpg")}:
        file.unlink()
    command(demo_run("verifier"), out="whole")
    assert command(demo_run("verifier"), stop="")[0] == 130
    assert command(demo_run("verifier")) == (0, set())
    assert content("out") == content("whole") and "verdict.json" in content("out")


def test_a_half_described_recording_is_redone(demo_run, command, monkeypatch):
    write_inputs(".wav")
    source, add = demo_run("tagger"), Timeline.add
    command(source, out="whole")

    def stopping(timeline, second):
        add(timeline, second)
        signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(Timeline, "add", stopping)
        command(source)
    assert content("out")["0.json"] != content("whole")["0.json"]
    with started("-c", KILLED_AT_THE_THIRD, "predict", source, "in", "--out", "out") as process:
        ended(process, -signal.SIGKILL)
    with next(filter(Path.is_file, Path("out").glob(".predict-*"))).open("a") as journal:
        journal.write('\n{"in/2.wav": {"mod')
    assert command(source) == (2, {"2", "3", "4", "5", "9-broken"})
    assert content("out") == content("whole")


def test_changed_inputs_and_lost_results_are_redone(finished_run, command):
    write_inputs()
    command(finished_run, stop="4")
    before = Path("in/0.jpg").stat()
    shutil.copy("in/5.jpg", "in/0.jpg")
    os.utime("in/0.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("in/1.jpg").write_text("broken")
    Path("out/2.png").unlink()
    assert command(finished_run) == (2, {"0", "1", "2", "4", "5", "9-broken"})
    command(finished_run, out="whole")
    assert content("out") == content("whole")


def test_an_edited_result_is_not_ours(finished_run, command):
    write_inputs()
    command(finished_run, stop="4")
    Path("out/1.png").write_text("mine")
    assert command(finished_run) == (2, set())
    assert Path("out/1.png").read_text() == "mine"
    assert command(finished_run, "--overwrite") == (2, {"1", "4", "5", "9-broken"})


def test_a_users_file_is_safe_under_the_name_that_a_kill_left_unwritten(finished_run, command):
    write_inputs()
    with started(
        "-c", KILLED_IN_A_PICTURE, "predict", finished_run, "in", "--out", "out"
    ) as process:
        ended(process, -signal.SIGKILL)
    Path("out/5.png").write_text("mine")
    assert command(finished_run) == (2, set())
    assert Path("out/5.png").read_text() == "mine"
    Path("out/5.png").unlink()
    assert "0" not in command(finished_run)[1]
    command(finished_run, out="whole")
    assert content("out") == content("whole")


@pytest.mark.parametrize("other", ["options", "weights"])
def test_another_model_reuses_nothing(other, finished_run, command):
    write_inputs()
    command(finished_run, stop="3")
    before, model = content("out"), perceptlab.load(finished_run, full_size=other == "options")
    next(model.model.generator.parameters()).data += other == "weights"
    with pytest.raises(UserError, match="would replace"):
        model.predict("in", out="out")
    assert content("out") == before
    for out in ("out", "whole"):
        with pytest.raises(UserError, match="broken"):
            predict(model.model, [Path("in")], Path(out), overwrite=True)
    assert content("out") == content("whole")


def test_results_beside_the_inputs_do_not_become_inputs(finished_run, command):
    write_inputs()
    command(finished_run, out="in", stop="3")
    assert command(finished_run, out="in") == (2, {"3", "4", "5", "9-broken"})
    assert len(content("in")) == 8 + 6


def test_live_sound_is_never_replaced_unasked(demo_run, monkeypatch, refused):
    def listen(listener, file, stem, echo):
        stem.with_suffix(".txt").write_text("heard once")
        raise KeyboardInterrupt

    source = demo_run("tagger")
    monkeypatch.setattr("lit_modules.tagger.inference.Listener.describe_file", listen)
    assert main(["predict", str(source), "-", "--out", "out"]) == 130
    assert "would replace" in refused("predict", source, "-", "--out", "out")
    assert content("out") == {"stdin.txt": b"heard once"}


def test_a_users_own_predict_leaves_no_litter():
    class Own(Task):
        suffixes, stops = frozenset({".jpg"}), True

        def predict(self, files, out):
            (out / "count.txt").write_text(str(len(files)))
            if self.stops:
                with pytest.raises(UserError, match="are being predicted"):
                    predict(self, [Path("in")], Path("out"), overwrite=False)
                raise KeyboardInterrupt
            return []

    write_inputs()
    with pytest.raises(KeyboardInterrupt):
        predict(model := Own(), [Path("in")], Path("out"), overwrite=False)
    assert content("out") == {}
    model.stops = False
    predict(model, [Path("in")], Path("out"), overwrite=False)
    assert content("out") == {"count.txt": b"8"}
    with pytest.raises(UserError, match=r"results are in .*new-"):
        predict(model, [Path("in/0.jpg")], Path("out"), overwrite=False)
    assert sorted(path.read_text() for path in Path("out").rglob("*.txt")) == ["1", "8"]
