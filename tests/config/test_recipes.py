"""Every recipe, found by listing them."""

import functools
import itertools
import os
import tempfile
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

import perceptlab
from perceptlab.cli import main
from perceptlab.config.parsing import parse_settings
from perceptlab.config.recipes import (
    find_recipe,
    flatten,
    load_recipe,
    merge,
    read_yaml,
    recipe_names,
)
from perceptlab.errors import UserError
from perceptlab.runs.loading import build_data
from perceptlab.training.sources import recipe_config
from tests.helpers import DEMOS, assert_same_weights, config, run, trains
from tests.probes import attach


def as_demo(name):
    """The options that lay its demo's data and random weights over a recipe."""
    recipe, demo = (load_recipe(find_recipe(n)) for n in (name, f"{name.split('/')[0]}/demo"))
    overlay = {"data": {"demo": True, "batch_size": 2, "eval_batch_size": 4}, "model": {}}
    for part in ("model", "data"):  # the demo's sizes, wherever the recipe has no opinion
        if recipe[part]["class_path"] == demo[part]["class_path"]:
            overlay[part] = demo[part]["init_args"] | recipe[part]["init_args"] | overlay[part]
    for name_of_weights in {"weights", "teacher", "generator", "face"} & overlay["model"].keys():
        overlay["model"][name_of_weights] = demo["model"]["init_args"][name_of_weights]
    if "needs" in recipe:  # its scorers may need weights that are not on the model hub
        overlay["callbacks"] = {key: None for key, kept in demo["callbacks"].items() if not kept}
    overlay["needs"] = demo.get("needs", {})
    overlay["probe"] = recipe.get("probe") and demo["probe"]
    Path("overlay.yaml").write_text(yaml.safe_dump(overlay))
    return "--config", "overlay.yaml"


def only_changes_the_data(name):
    """Whether it is its task's default recipe on another data set."""
    own = read_yaml(find_recipe(name))
    return own.get("base") == name.split("/")[0] and own.keys() <= {"base", "data", "trainer"}


@pytest.mark.parametrize("name", [*filter(only_changes_the_data, recipe_names())])
def test_a_recipe_for_other_data_builds_its_data_module(name):
    assert not build_data(parse_settings(recipe_config(name, trust=False), [])).generated


@pytest.mark.parametrize("name", [*itertools.filterfalse(only_changes_the_data, recipe_names())])
def test_fast_dev_run_works_and_leaves_nothing(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    command = "train" if trains(name) else "evaluate"
    run(command, name, "--trainer.fast_dev_run", "true", *as_demo(name))
    assert "test/n" in capsys.readouterr().out
    assert [p.name for p in tmp_path.rglob("[!.]*") if p.is_file()] == ["overlay.yaml"]
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize("variant", ["/quick", "/original"])
@pytest.mark.parametrize("task", [name.removesuffix("/demo") for name in DEMOS])
def test_a_training_step_neither_reads_from_its_device_nor_copies_to_it(task, variant, capsys):
    name = task + variant if task + variant in recipe_names() else f"{task}/demo"
    options = ["--trainer.fast_dev_run", "true", "--trainer.precision", "32", *attach("Blindfold")]
    run("train", name, *as_demo(name), *options)
    assert "needed nothing of the host" in capsys.readouterr().err


def test_printed_config_is_a_recipe_and_options_beat_config_files(capsys):
    Path("mine.yaml").write_text("model:\n  lr: 1e-3\n  init_args: {width: 12}\nseed_everything: 3")

    def printed(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(["train", *arguments, "--print_config"])
        return capsys.readouterr().out

    text = printed("--model.init_args.width=6", "pix2pix/demo", "--config", "mine.yaml")
    flat = flatten(yaml.safe_load(text))
    assert (flat["model.lr"], flat["model.width"], flat["seed_everything"]) == (0.001, 6, 3)
    Path("printed.yaml").write_text(text)
    assert printed("printed.yaml") == text
    assert sorted(os.listdir()) == ["mine.yaml", "printed.yaml"]  # noqa: PTH208


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipe_saved_on_windows(encoding):
    Path("mine.yaml").write_bytes("base: pix2pix/demo\r\nname: café\r\n".encode(encoding))
    assert load_recipe(Path("mine.yaml"))["name"] == "café"


def test_help_after_a_recipe_lists_its_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "pix2pix/demo", "--help"])
    shown = capsys.readouterr().out
    for option in ("--resume", "--model.lr", "--data.root", "--callbacks.som.sigma", "--speed"):
        assert option in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train pix2pix/quik", "Did you mean pix2pix/quick?"),
        ("train pix2pix/demo --model.widht 3", "Did you mean --model.width?"),
        ("train pix2pix/demo --lr 3", "Did you mean --model.lr?"),
        ("train pix2pix/demo --model.lr fast", "model.lr"),
        ("train pix2pix/demo --model.width -1", "--model options"),
        ("train pix2pix/demo --data.root nowhere --out run", "nowhere does not exist"),
        ("train pix2pix/demo --data.root .", "holds no file"),
        ("train pix2pix/demo --data.size 40", "multiple of 16"),
        ("train pix2pix/demo --trainer.accelerator cuda", "--trainer options"),
        ("train pix2pix/results", "only evaluates"),
        ("train --resume nowhere", "not a run folder"),
        ("evaluate pix2pix/demo", "no trained weights"),
        ("evaluate pix2pix/results", "--on FOLDER"),
        ("evaluate nothing.ckpt", "No such file"),
        ("evaluate .", "no best.ckpt"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_run(arguments, message, refused):
    assert message in refused(*arguments.split())
    assert not [*Path().glob("run"), *Path().glob("checkpoints/*")]


def test_a_recipe_cannot_be_its_own_base(refused):
    Path("a.yaml").write_text("base: a.yaml")
    assert "its own base" in refused("train", "a.yaml")


def test_config_records_the_run(finished_run):
    stored = config(finished_run)
    assert stored["trainer"]["precision"] in ("32-true", "bf16-mixed")
    assert set(stored["run"]["fingerprints"]) == {"train", "val", "test"}
    assert {"torch", "lightning"} <= set(stored["run"]["versions"])


keys = st.sampled_from("abc")
trees = st.dictionaries(keys, st.recursive(st.integers(), lambda t: st.dictionaries(keys, t)))


@given(trees, trees)
def test_an_overlay_wins_and_changes_nothing_else(base, overlay):
    before = flatten(base)
    merged = flatten(merge(base, overlay))
    assert flatten(overlay).items() <= merged.items()
    assert all(merged[key] == value for key, value in before.items() if key[0] not in overlay)
    assert flatten(base) == before


@pytest.mark.parametrize("name", ["pix2pix/demo", "tagger/demo"])
def test_compiled_networks_train_and_save_as_eager_ones_do(name, monkeypatch):
    traced = []

    def as_it_is(graph, inputs):  # the real backend needs a C++ compiler, and minutes
        traced.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=as_it_is))
    options = ["--trainer.max_steps=3", "--trainer.precision=32", "--trainer.logger=false"]
    for compiled in ("false", "true"):
        run("train", name, *options, "--compile", compiled, "--out", compiled)
    assert traced
    assert_same_weights("true", "false")


def test_init_args_that_are_no_settings_are_refused(refused):
    Path("mine.yaml").write_text("base: pix2pix/demo\nmodel: {init_args: [1]}")
    assert "init_args in mine.yaml" in refused("train", "mine.yaml")
    with pytest.raises(UserError, match="init_args"):
        perceptlab.load("pix2pix/demo", init_args=3)
