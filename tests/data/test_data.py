"""Splits, batches, the cache and downloads."""

import io
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datamodules.pix2pix import module as pix2pix
from datamodules.pix2pix.module import Pix2PixData, Stacked
from datamodules.pix2pix.pairs import find_pairs
from perceptlab.data.batches import ResumableSampler
from perceptlab.data.decoded import Decoded
from perceptlab.data.samples import Sample, hold_out
from perceptlab.downloads import download, download_archive
from perceptlab.errors import UserError
from perceptlab.networks.weights import find_weights
from perceptlab.storage import write_csv
from tests.helpers import SHORT, metrics, serving, train


def dealt(samples, size, processes, shuffle):
    return [
        list(
            ResumableSampler(samples, size, shuffle=shuffle, seed=0, rank=rank, processes=processes)
        )
        for rank in range(processes)
    ]


@given(st.integers(1, 50), st.integers(1, 9), st.integers(1, 5))
def test_evaluation_batches_do_not_depend_on_the_processes(samples, size, processes):
    [alone], ranks = dealt(samples, size, 1, False), dealt(samples, size, processes, False)
    assert [i for batch in alone for i in batch] == list(range(samples))
    assert {tuple(batch) for rank in ranks for batch in rank} == set(map(tuple, alone))
    assert len({len(rank) for rank in ranks}) == 1


@given(st.integers(5, 50), st.integers(1, 9), st.integers(1, 5))
def test_training_batches_are_full_and_never_repeat_a_sample(samples, size, processes):
    batches = [batch for rank in dealt(samples, size, processes, True) for batch in rank]
    ids = [i for batch in batches for i in batch]
    assert len({len(batch) for batch in batches}) == 1
    assert samples - size * processes < len(ids) == len(set(ids))


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.integers(0, 8), st.randoms())
def test_held_out_groups_are_whole_and_independent_of_order(labels, count, random):
    samples = [Sample(str(i), (), label) for i, label in enumerate(labels)]
    rest, held = hold_out(samples, count)
    assert len(rest) + len(held) == len(samples)
    assert not {s.label for s in rest} & {s.label for s in held}
    assert len({s.label for s in held}) == min(count, len(set(labels)))
    random.shuffle(samples)
    assert set(hold_out(samples, count)[1]) == set(held)


def test_the_cache_follows_content_and_settings(facades, tmp_path):
    shutil.copytree(facades / "test", "data")

    def read(cache, size=32):
        return Decoded(find_pairs(Path("data"), True), Stacked(size), cache)[[0, 5]]["data"]

    before = read(tmp_path / "cache")
    assert before.equal(read(None))
    assert read(tmp_path / "cache", size=48).shape == (2, 48, 48, 6)
    shutil.copy("data/1.png", "data/0.png")
    assert read(tmp_path / "cache").equal(read(None))
    assert not read(None).equal(before)


@pytest.mark.parametrize("speed", ["auto", "plain"])
def test_broken_files_are_all_named_first_and_skipped_on_request(speed, facades, refused):
    shutil.copytree(facades, "data")
    Path("data/train/empty.jpg").touch()
    Path("data/test/0.png").write_bytes((facades / "test/0.png").read_bytes()[:200])
    options = ["--data.root", "data", "--speed", speed, "--trainer.max_steps", "1"]
    message = refused("train", *SHORT, *options)
    assert "train/empty.jpg: empty" in message
    assert "test/0.png: image file is truncated" in message
    assert metrics(train("run", *options, "--data.skip_broken", "true"))["test/n"] == 10


@pytest.mark.parametrize(
    ("preset", "archive", "a_to_b"),
    [
        ("facades", "facades", False),
        ("sat2map", "maps", True),
        ("map2sat", "maps", False),
        ("edges2shoes", "edges2shoes", True),
        ("day2night", "night2day", False),
    ],
)
def test_presets_download_once(preset, archive, a_to_b, facades, monkeypatch, tmp_path):
    with tarfile.open(f"{archive}.tar.gz", "w:gz") as tar:
        tar.add(facades, archive)
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "cache"))
    with serving(directory=tmp_path) as address:
        monkeypatch.setattr(pix2pix, "ARCHIVES", address + "/{}.tar.gz")
        Pix2PixData(dataset=preset).folder()
    data = Pix2PixData(dataset=preset, size=64)
    data.load()
    assert [len(split) for split in data.splits.values()] == [32, 5, 11]
    assert data.shareable
    blue = torch.tensor([0, 0, 255], dtype=torch.uint8)  # the label map's, on the right
    assert data.splits["test"][[0]]["data"][0, 0, 0, 3:].equal(blue) == a_to_b


def test_bad_downloads_leave_nothing(tmp_path):
    with tarfile.open("escape.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"), io.BytesIO())
    with serving(directory=tmp_path) as address:
        with pytest.raises(UserError, match="404"):
            download(f"{address}/missing", Path("cache/a"))
        with pytest.raises(UserError, match="checksum"):
            download(f"{address}/escape.tar", Path("cache/b"), sha256="0000")
        with pytest.raises(UserError, match="not a usable archive"):
            download_archive(f"{address}/escape.tar", Path("cache/c"))
    assert not Path("escaped").exists()
    assert all(path.name.startswith(".lock") for path in Path("cache").iterdir())


def test_weights_come_from_the_users_folder_or_say_where_to_get_them(monkeypatch, tmp_path):
    with pytest.raises(UserError, match=r"Fetch https://github.com.*PERCEPTLAB_WEIGHTS"):
        find_weights("inception-fid")
    with pytest.raises(UserError, match="none of these weights: dinov2-small"):
        find_weights("dino")
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(tmp_path))
    (tmp_path / "inception-fid.pth").touch()
    assert find_weights("inception-fid") == tmp_path / "inception-fid.pth"


def test_names_stay_text_in_a_spreadsheet():
    write_csv(Path("table.csv"), {"sample": ["=1+1", "a,b"], "score": [-1.0, 2.0]})
    assert Path("table.csv").read_text().splitlines() == ["sample,score", "'=1+1,-1.0", '"a,b",2.0']
