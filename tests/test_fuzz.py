"""Damaged and hostile files end in a result or in a message, and soon."""

import contextlib
import io
import resource
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from datamodules.critics.photos import read_manifest
from datamodules.verifier.lfw_pairs import read_pairs
from perceptlab.cli import main
from perceptlab.config.recipes import CONFIGS, load_recipe
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.media.images import read_image
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.stimuli.sets import read_latents
from perceptlab.sweeps.files import read_sweep
from perceptlab.tracking.wandb_logs import point_at_own_files
from tests.helpers import OFFLINE, REPO, checkpoint
from tests.processes import Ranks

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8) | st.just(b"\n- [")),
    min_size=1,
    max_size=4,
)
values = st.sampled_from([None, -1, 0, 2.5, float("nan"), "", "x", [], [[]], {}, {"a": 1}, True])


def damaged(content, changes, name):
    for place, length, new in changes:
        at = int(place**2 * len(content))  # more often in the header
        content = content[:at] + new + content[at + length :]
    Path(name).unlink(missing_ok=True)  # an earlier one may still be mapped
    Path(name).write_bytes(content)
    return Path(name)


@contextlib.contextmanager
def named_if_refused(path):
    try:
        yield
    except UserError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "HEIF"])
@in_one_folder
@given(changes=edits)
def test_pictures(kind, changes):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (16, 8), "red").save(content := io.BytesIO(), kind, exif=exif.tobytes())
    with named_if_refused(path := damaged(content.getvalue(), changes, "picture")):
        assert read_image(path).mode == "RGB"


@in_one_folder
@given(changes=edits)
def test_pair_lists(changes):
    content = b"1\t6\n" + b"Ann\t1\t2\n" * 6 + b"Ann\t1\tBo\t2\n" * 6
    with named_if_refused(path := damaged(content, changes, "pairs.txt")):
        assert len(read_pairs(path)) >= 10


@in_one_folder
@given(changes=edits)
def test_manifests(changes):
    for name in "abcd":
        Path(f"{name}.png").touch()
    content = b"with,without,person\na.png,b.png,Ann\nc.png,d.png,Bo\n"
    with named_if_refused(path := damaged(content, changes, "pairs.csv")):
        assert all(photo.files[0].exists() for photo in read_manifest(path, Path()))


@in_one_folder
@given(changes=edits)
def test_recipes_and_sweeps(changes):
    recipe = (CONFIGS / "pix2pix/default.yaml").read_bytes()
    with named_if_refused(path := damaged(recipe, changes, "recipe.yaml")):
        assert isinstance(load_recipe(path), dict)
    sweep = (REPO / "sweeps/tagger.yaml").read_bytes()
    with named_if_refused(path := damaged(sweep, changes, "sweep.yaml")):
        assert read_sweep(path, None).trials


@in_one_folder
@given(changes=edits)
def test_latents(changes):
    np.save(content := io.BytesIO(), np.ones((2, 4)))
    with named_if_refused(path := damaged(content.getvalue(), changes, "z.npy")):
        assert np.isfinite(read_latents(path, 4)).all()


@in_one_folder
@given(changes=edits)
def test_a_runs_binary_files(finished_run, changes):
    with named_if_refused(
        path := damaged((finished_run / "best.ckpt").read_bytes(), changes, "a.ckpt")
    ):
        assert Checkpoint.read(path).content["global_step"] >= 0
    log = next(finished_run.glob("wandb/*/*.wandb")).read_bytes()
    point_at_own_files(damaged(log, changes, "run.wandb"))


def places(tree, depth=4):
    for key, value in tree.items():
        yield tree, key
        if isinstance(value, dict) and depth and key not in ("state_dict", "trainer", "loops"):
            yield from places(value, depth - 1)


@in_one_folder
@given(data=st.data(), value=values)
def test_a_checkpoint_with_a_wrong_value(finished_run, data, value):
    content = checkpoint(finished_run, "best")
    found = list(places(content))
    tree, key = found[data.draw(st.integers(0, len(found) - 1))]
    tree[key] = value
    shutil.rmtree("scores", ignore_errors=True)
    Path("a.ckpt").unlink(missing_ok=True)
    torch.save(content, "a.ckpt")
    assert main(["evaluate", "a.ckpt", "--out=scores", "--callbacks.som=null", *OFFLINE]) in (0, 2)


def capped():
    """Allow twenty seconds of work, and one more gigabyte."""
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def vast_picture(path):
    Image.new("1", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def vast_file(path):
    with path.open("wb") as file:
        file.truncate(2**33)


def long_clip(path):
    Sound(np.zeros(1000 * 3600), 1000).save(path.with_name("a") / "long.wav")
    path.write_text("fname,labels\n" + "long.wav,Hum\n")


def laughs(path):
    lines = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)]
    path.write_text("\n".join(["a0: &a0 x", *lines]))


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="the caps are Linux's")
@pytest.mark.parametrize(
    ("command", "write", "message"),
    [
        ("predict RUN vast.png --out=out", vast_picture, "exceeds limit"),
        ("train vast.yaml", laughs, "100,000 settings"),
        ("train vast.yaml", lambda path: path.write_text("[" * 500_000), "nest"),
        ("train vast.yaml", vast_file, "1 MB"),
        ("train tagger/demo --data.root vast.csv", vast_file, "256 MB"),
        ("audit tagger/demo --data.root vast.csv", long_clip, "10 minutes"),
        ("train captioner/demo --data.root vast.json", vast_file, "256 MB"),
        ("stimuli --generator vast.pkl --out=out", vast_file, "4 GB"),
    ],
)
def test_input_past_a_limit_is_refused_cheaply(command, write, message, finished_run):
    words = [finished_run if word == "RUN" else word for word in command.split()]
    write(next(Path(word) for word in command.split() if word.startswith("vast")))
    Path("photo.jpg").touch(), Path("clip.wav").touch()
    with Ranks(*words, prepare=capped) as ranks:
        assert message in ranks.output(2)
