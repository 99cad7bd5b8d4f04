"""Splits follow what the user's files say, are large enough, and hold no copies of each other."""

import csv
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datamodules.captioner import CaptionerData
from datamodules.critics import CriticsData
from datamodules.critics.photos import Photo
from datamodules.pix2pix import Pix2PixData
from datamodules.tagger import TaggerData
from datamodules.verifier import VerifierData
from perceptlab.data.samples import Sample
from perceptlab.data.tables import Row, read_table
from perceptlab.errors import UserError
from tests.helpers import OFFLINE, SHORT, metrics, run, train


class Named(Sample):
    @property
    def content(self):
        return self.name


def sizes(data, samples, of=lambda sample: sample.name):
    return [len(set(map(of, split))) for split in data.split(samples).values()]


def divided(data, root="."):
    splits = data.split(data.find(Path(root)))
    return {name: sorted(s.files[0].stem for s in samples) for name, samples in splits.items()}


def test_copies_of_held_out_files_are_left_out_of_training_and_named(facades, capsys):
    shutil.copytree(facades, "data")
    shutil.copy("data/test/3.png", "data/train/again.png")
    shutil.copy("data/test/4.png", "data/val/twice.png")
    train("run", "--data.root", "data", "--trainer.max_steps", "1")
    said = capsys.readouterr().out
    assert "32 train, 5 val, 11 test" in said
    assert "train/again.png is" in said
    assert "val/twice.png is" in said
    assert metrics("run")["test/trained_on"] == 0


def test_scoring_training_files_says_so_also_after_init_from(facades, finished_run, capsys):
    shutil.copytree(facades / "test", "mixed")
    for number in range(3):
        shutil.copy(facades / f"train/{number}.png", f"mixed/renamed-{number}.png")
    train("tuned", "--init_from", finished_run, "--data.root", "mixed", "--trainer.max_steps", "1")
    run("evaluate", finished_run, "--on", "mixed", "--out", "scores", *OFFLINE)
    assert metrics("scores")["test/trained_on"] == 3
    assert "trained on 3 of these 14" in capsys.readouterr().out
    run("evaluate", "tuned", "--on", facades / "train", "--out", "all", *OFFLINE)
    assert metrics("all")["test/trained_on"] == 32


def test_a_tiny_validation_folder_is_filled_up():
    counts = {"train": 3000, "val": 10, "test": 50}
    samples = [Named(f"{split}/{i}", ()) for split, count in counts.items() for i in range(count)]
    assert sizes(Pix2PixData(), samples) == [2810, 200, 50]
    data = Pix2PixData()
    data.split_version = 1
    assert sizes(data, samples) == [3000, 10, 50]


@given(st.integers(16, 300))
def test_held_out_people_are_as_many_as_can_be_spared(count):
    photos = [Named(f"{p}/{i}", (), str(p)) for p in range(count) for i in range(2)]
    train, val, test = sizes(VerifierData(root="people"), photos, lambda photo: photo.label)
    assert train + val + test == count
    assert train > count / 2
    assert min(val, test) >= min(20, count * 3 // 16)

    photos = [Photo(str(person), (), str(person)) for person in range(count)]
    train, val, test = sizes(CriticsData(), photos)
    assert train + val + test == count
    assert min(val, test) >= min(5, count // 4)


def test_an_error_rate_says_how_few_pairs_it_rests_on(demo_run, capsys):
    VerifierData().generate(Path("all"))
    for person in ("Person_0", "Person_1"):
        shutil.copytree(f"all/{person}", f"two/{person}")
    options = "--on", "two", "--out", "scores", "--probe", "null", "--data.align", "false"
    run("evaluate", demo_run("verifier"), *options, *OFFLINE)
    assert "rests on only 12 genuine and 1 impostor pairs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("data", "header", "row"),
    [
        (TaggerData(), "fname,labels,Split", "{0}.wav,dog,{1}"),
        (CaptionerData(), "file;caption;split", "{0}.png;A face;{1}"),
        (CriticsData(manifest="table.csv"), "with,without,split", "{0}.png,,{1}"),
    ],
)
def test_a_split_column_is_the_split(data, header, row):
    given = dict(zip("abcde", ["train", "TEST", "validation", "Training", "dev"], strict=True))
    for name in given:
        Path(f"{name}.wav").write_text(name), Path(f"{name}.png").write_text(name)
    Path("table.csv").write_text("\n".join([header, *(row.format(*i) for i in given.items())]))
    assert divided(data) == {"train": ["a", "d"], "val": ["c", "e"], "test": ["b"]}
    Path("table.csv").write_text("\n".join([header, row.format("a", "holdout")]))
    with pytest.raises(UserError, match="line 2: the split is 'holdout'"):
        divided(data)


@given(st.lists(st.text(st.characters(categories=["L", "P", "Nd"]), min_size=1), max_size=4))
def test_lists_are_read_as_pandas_writes_them(labels):
    for cell in (str(labels), str(tuple(labels)), f"[{' '.join(map(repr, labels))}]"):
        assert Row("here", {"labels": cell}).listed("labels") == labels
    assert Row("here", {"labels": "(loud) bark (near)"}).listed("labels") is None


def test_listed_labels_are_the_clips_tags():
    Path("a.wav").touch()
    Path("labels.csv").write_text("""fname,labels\na.wav,"['Bark', 'Light rain']"\n""")
    assert TaggerData().find(Path())[0].tags == ["Bark", "Light_rain"]


@pytest.mark.parametrize(
    "rows",
    [
        'b.jpg,"A man\nc.jpg,A woman\n',
        'b.jpg,"A man\nc.jpg,A woman\nd.jpg,"A boy"\n',
        'b.jpg,"A man\nc.jpg,She is 5 ft 6"\n',
        'b.jpg,"A man\n' + "c.jpg,A woman\n" * 20_000,
    ],
    ids=["to the end", "to the next quote", "to an inch mark", "past the limit of a cell"],
)
def test_an_unclosed_quote_is_named_by_its_line(rows):
    Path("t.csv").write_text(f'"My faces\nfile,caption\na.jpg,Fine\n{rows}')
    with pytest.raises(UserError, match=r"t\.csv, line 4: a quote opens here"):
        read_table(Path("t.csv"), ["file", "caption"])


@given(st.lists(st.text('ab,"\n. ', min_size=1).filter(lambda text: text == text.strip())))
def test_properly_quoted_cells_are_kept_whole(captions):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "caption"), *(("a.jpg", c) for c in captions)])
    assert [row["caption"] for row in read_table(Path("t.csv"), ["file", "caption"])] == captions


@pytest.mark.parametrize(
    ("source", "target", "folders"),
    [("sketch", "photo", "sketch,photo"), ("train_label", "train_img", "Label, img")],
)
def test_two_folders_with_other_names_ask_which_is_the_input(source, target, folders, refused):
    for folder, colour in {source: "red", target: "blue"}.items():
        Path("data", folder).mkdir(parents=True)
        for number in range(12):
            Image.new("RGB", (80 + number, 40), colour).save(f"data/{folder}/{number}.png")
    assert "Which is the input?" in refused("train", *SHORT, "--data.root", "data")
    data = Pix2PixData(root="data", folders=folders, size=32)
    data.load()
    assert sum(map(len, data.splits.values())) == 12
    assert data.splits["test"][[0]]["data"][0, 0, 0].tolist() == [255, 0, 0, 0, 0, 255]
    assert len(Pix2PixData(folders="halves").find(Path("data"))) == 24


def test_a_stored_run_still_skips_the_turned_faces_that_it_skipped(shared, real_weights):
    photos = sorted(shared.glob("data/lfw_fvc/*/*"))[::40]
    for photo in photos:
        Image.open(photo).rotate(90).save(photo.name)
    samples = [Sample(photo.name, (Path(photo.name),)) for photo in photos]
    old, new = VerifierData(), VerifierData()
    old.split_version = 1
    assert len(old.decode(samples, "test")) < len(new.decode(samples, "test")) == len(photos)
