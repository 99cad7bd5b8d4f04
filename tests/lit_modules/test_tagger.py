"""The sound tagger's metrics, data layouts and results."""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score

from datamodules.tagger import TaggerData
from datamodules.tagger.clips import Clip, hold_out_clips
from perceptlab.downloads import download_zip
from perceptlab.errors import UserError
from perceptlab.media.audio import Sound
from perceptlab.metrics.tagging import average_precision, f1, fit_thresholds, precisions
from tests.helpers import OFFLINE, checkpoint, metrics, run, serving


@given(st.integers(0, 10_000), st.integers(2, 8))
def test_lwlrap_and_average_precision_are_scikit_learns(seed, labels):
    rng = np.random.default_rng(seed)
    logits, truth = rng.integers(4, size=(12, labels)).astype("f"), rng.random((12, labels)) < 0.4
    truth[0, 0] = True
    theirs = label_ranking_average_precision_score(truth, logits, sample_weight=truth.sum(1))
    assert precisions(logits, truth).sum() / truth.sum() == pytest.approx(theirs)
    theirs = average_precision_score(truth[:, 0], logits[:, 0])
    assert average_precision(logits[:, 0], truth[:, 0]) == pytest.approx(theirs)


def test_thresholds_follow_each_class():
    truth = np.random.default_rng(0).random((400, 2)) < 0.3
    logits = 2 * truth + np.array([-4.0, 1.0])
    assert f1(logits >= fit_thresholds(logits, truth), truth) == 1


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "a,b", "c"]), st.integers(0, 20)), min_size=1))
def test_clips_of_one_recording_stay_together(rows):
    clips = [Clip(str(i), (), tags, source=f"s{source}") for i, (tags, source) in enumerate(rows)]
    rest, held = hold_out_clips(clips, 0.2)
    assert len(rest) + len(held) == len(clips)
    assert not {clip.source for clip in rest} & {clip.source for clip in held}
    assert set(hold_out_clips(clips[::-1], 0.2)[1]) == set(held)


def write_clips(*names):
    for name in names:
        Sound(np.random.default_rng(list(name.encode())).normal(0, 0.1, 400), 8000).save(Path(name))


def labelled(root, **options):
    data = TaggerData(root=root, **options)
    splits = data.split(data.find(Path(root)))
    return {name: {c.files[0].stem: c.label for c in clips} for name, clips in splits.items()}


@pytest.mark.parametrize(
    ("table", "folder"),
    [
        ("train_{}.csv", "train_{}"),
        ("FSDKaggle2019.meta/train_{}_post_competition.csv", "FSDKaggle2019.audio_train_{}"),
    ],
)
def test_both_layouts_of_fsdkaggle2019(table, folder):
    sets = {"curated": [*(f"c{i}" for i in range(20)), "f76181c4"], "noisy": ["n0", "n1"]}
    for part, names in sets.items():
        write_clips(*(f"fsd/{folder.format(part)}/{name}.wav" for name in names))
        (path := Path("fsd", table.format(part))).parent.mkdir(exist_ok=True)
        path.write_text("fname,labels\n" + "".join(f'{n}.wav,"Bark,Raindrop"\n' for n in names))
    Path("fsd/sample_submission.csv").write_text("fname,Bark\nx.wav,0\n")
    curated, noisy = labelled("fsd"), labelled("fsd", noisy=True)
    assert {**curated["train"], **curated["val"], **curated["test"]} == {
        f"c{i}": "Bark,Raindrop" for i in range(20)
    }
    assert (list(noisy["train"]), noisy["val"]) == (["n0", "n1"], curated["val"])


def test_esc50_class_folders_and_a_spreadsheets_table_agree():
    rows = [
        (f"{fold}-{fold}{i}-A-0", fold, "dog" if i % 2 else "sea_waves")
        for fold in (1, 2, 3)
        for i in range(4)
    ]
    write_clips(*(f"esc/ESC-50-master/audio/{name}.wav" for name, *_ in rows))
    write_clips(*(f"folders/extra/{label}/{name}.WAV" for name, _, label in rows))
    write_clips(*(f"sheet/my clips/{name}.wav" for name, *_ in rows))
    Path("esc/ESC-50-master/meta").mkdir()
    text = "filename,fold,target,category\n" + "".join(f"{n}.wav,{f},0,{c}\n" for n, f, c in rows)
    Path("esc/ESC-50-master/meta/esc50.csv").write_text(text)
    text = "".join(f"my clips\\{n}.wav; {c.replace('_', ' ')};{f},0\r\n;;\r\n" for n, f, c in rows)
    Path("sheet/Labels.CSV").write_text(f"My clips\r\nFname;Labels;Fold\r\n{text}", "utf-16")
    found = labelled("esc", fold=2)
    assert found["test"] == {name: label for name, fold, label in rows if fold == 2}
    assert found == labelled("folders", fold=2) == labelled("sheet", fold=2)
    with pytest.raises(UserError, match="folds are: 1, 2, 3"):
        labelled("esc", fold=4)


def test_a_split_zip_is_unpacked_and_stays_in_its_folder(tmp_path):
    for name, member in {"good.zip": "audio/a.wav", "bad.zip": "../escaped"}.items():
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, "sound" * 99)
    content = Path("good.zip").read_bytes()
    Path("good.z01").write_bytes(b"PK\x07\x08" + content[:45])
    Path("good.zip").write_bytes(content[45:])
    with serving(directory=tmp_path) as address:
        folder = download_zip([f"{address}/good.z01", f"{address}/good.zip"], Path("data/good"))
        with pytest.raises(UserError, match="outside"):
            download_zip([f"{address}/bad.zip"], Path("data/bad"))
    assert (folder / "audio/a.wav").read_text() == "sound" * 99
    assert [path.name for path in Path("data").glob("[!.]*")] == ["good"]


def test_the_demo_learns_and_reports(demo_run):
    folder = demo_run("tagger")
    scores = metrics(folder)
    assert scores["test/lwlrap"] > 0.95 and scores["test/f1"] > 0.8
    assert {"test/map", "test/lwlrap/Hum", "test/lwlrap_lo"} <= scores.keys()
    worst = next(csv.DictReader((folder / "test_worst.csv").read_text().splitlines()))
    assert (folder / worst["sound"]).is_file() and (folder / worst["spectrogram"]).is_file()


def test_a_second_stage_on_other_labels_keeps_the_backbone(demo_run):
    write_clips(*(f"clips/{label}/{i}.wav" for label in "ab" for i in range(14)))
    options = "--model.backbone_lr=0", "--trainer.max_steps=1", "--init_from", demo_run("tagger")
    run("train", "tagger/demo", "--data.root", "clips", *options, *OFFLINE, "--out", "run")
    first, second = (checkpoint(f, "best")["state_dict"] for f in (demo_run("tagger"), "run"))
    key = next(key for key in first if key.startswith("network.backbone.network"))
    assert first[key].equal(second[key])
    assert second["_extra_state"]["labels"] == ["a", "b"]


def test_a_broken_recording_does_not_stop_the_others(demo_run, refused):
    write_clips("in/short.wav")
    shutil.copy(__file__, "in/text.mp3")
    assert "text.mp3" in refused("predict", demo_run("tagger"), "in", "--out", "out")
    assert json.loads(Path("out/short.json").read_text())["duration"] == 0.05
    assert "would replace" in refused("predict", demo_run("tagger"), "in", "--out", "out")
