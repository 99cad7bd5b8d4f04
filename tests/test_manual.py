"""The manual's commands and programs, page by page, with demos in place of the large models."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.sets import made_up
from perceptlab.cli import main
from perceptlab.config.recipes import recipe_names
from perceptlab.media.audio import Sound
from tests.helpers import OFFLINE, REPO, run

PAGES = sorted({REPO / "README.md", *REPO.glob("docs/*.md")} - {REPO / "docs/adding-a-task.md"})
COMMAND = re.compile(r"^(?:python (train|evaluate)\.py|perceptlab (\w+)) ([^\[\n]*)$", re.M)
DATA = {
    "my-pairs": "pix2pix",
    "people": "verifier",
    "more-people": "verifier",
    "photos": "makeup",
    "esc10": "tagger",
    "face2text": "captioner",
}
SMALLER = {
    "stylegan2-ffhq": "random",
    "facenet-vggface2": "null",
    "0-99": "0-3",
    **{name: f"{name.split('/')[0]}/demo" for name in recipe_names() if name != "pix2pix/results"},
}
# These need an account, GPUs or someone's files, so only their options are checked.
ONLY_CHECKED = re.compile("dashboard|sync|--trainer.devices|--model.weights|--data.pairs")
EXTRA = {
    "train": ["--trainer.max_steps=2", *OFFLINE],
    "evaluate": OFFLINE,
    "stimuli": ["--identity=none", "--no_inception"],
    "sweep": [
        *("--count=1", "--trainer.max_steps=1", "--model.backbone=test_resnet", *OFFLINE),
        *("--config", "tagger/demo"),
    ],
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def lay_out_files(text, demo_run):
    for name, task in DATA.items():
        if re.search(rf"(root|on)[ =\"]+{name}", text):
            made_up(task, Path(name), 80, 48)
    for name in ("label-maps/1.png", "a.jpg", "b.jpg", "portrait.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.effect_noise((64, 64), 50).save(name)
    Path("results/images").mkdir(parents=True)
    for name in (f"{i}_{kind}" for i in range(12) for kind in ("real_A", "fake_B", "real_B")):
        Image.effect_noise((32, 32), 50).save(f"results/images/{name}.png")
    Sound(np.sin(np.arange(16000) / 9) / 4, 8000).save(Path("talk.wav"))
    shutil.copytree(REPO / "sweeps", "sweeps")
    if "checkpoints/sounds" in text and "--out checkpoints/sounds" not in text:
        shutil.copytree(demo_run("tagger"), "checkpoints/sounds")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, demo_run):
    text = page.read_text()
    for target, heading in re.findall(r"\]\(([^)#]*)(?:#([^)]+))?\)", text):
        assert (linked := page.parent / (target or page.name)).exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text().lower()

    lay_out_files(text, demo_run)
    for script, command, rest in COMMAND.findall("".join(blocks(page, "sh"))):
        name, words = script or command, shlex.split(rest, comments=True)
        if "team/" in rest or "--resume RUN" in rest:
            continue
        if ONLY_CHECKED.search(f"{name} {rest}"):
            with pytest.raises(SystemExit, match="0"):
                main([name, *words, "--help" if name == "sync" else "--print_config"])
            continue
        faces = name == "train" and {"people", "photos", "face2text"} & set(words)
        words = [SMALLER.get(word, word) for word in words]
        run(name, *words, *EXTRA.get(name, []), *["--data.align=false"] * bool(faces))
    for program in blocks(page, "python"):
        exec(program, {})
