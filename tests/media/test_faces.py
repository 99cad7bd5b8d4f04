"""Finding and aligning faces, and splitting photos by person."""

import pickle
import shutil
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datamodules.verifier import VerifierData
from datamodules.verifier import module as verifier
from datamodules.verifier.lfw_pairs import read_pairs
from datamodules.verifier.people import find_people
from perceptlab.data.faces import FaceCrop
from perceptlab.data.samples import Sample, shared_labels
from perceptlab.errors import UserError
from perceptlab.media.faces import TEMPLATE, Face, alignment, transformed
from perceptlab.media.images import read_image
from perceptlab.media.yunet import YuNet
from perceptlab.storage import file_hash
from tests.helpers import serving


def cropped(image):
    image.save("photo.png")
    return FaceCrop(64, margin=0.1)(Sample("photo", (Path("photo.png"),))).ravel()


def alike(first, second):
    return np.corrcoef(cropped(first), cropped(second))[0, 1]


@given(st.floats(-3, 3), st.floats(10, 1000), st.floats(-500, 500))
def test_alignment_undoes_any_similarity(angle, scale, shift):
    turn = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    face = Face(np.zeros(4), TEMPLATE @ turn + shift)
    assert transformed(face.landmarks, alignment(face, 112, 0)) == pytest.approx(112 * TEMPLATE)


@pytest.mark.usefixtures("real_weights")
def test_the_subject_is_found_at_any_size_tilt_and_company(shared):
    subject, other = (Image.open(min(shared.glob(f"data/lfw_train/{name}*/*"))) for name in "AB")
    assert alike(subject, subject.resize((3000, 3000))) > 0.95
    assert alike(subject, subject.rotate(20, Image.Resampling.BICUBIC)) > 0.9
    scene = Image.new("RGB", (1600, 1200), "grey")
    scene.paste(subject, (700, 500))
    assert alike(subject, scene) > 0.9
    scene = Image.new("RGB", (450, 200), "grey")
    scene.paste(other.resize((180, 180)), (-30, 0))
    scene.paste(subject, (150, 25))
    assert alike(subject, scene) > 0.9
    with pytest.raises(UserError, match=r"photo.png: no face found"):
        cropped(Image.new("RGB", (300, 200), "tan"))


def made_up(counts):
    return [Sample(f"p{p}/{i}", (), f"p{p:03}") for p, n in enumerate(counts) for i in range(n)]


@given(st.lists(st.integers(1, 9), max_size=60))
def test_splits_never_share_a_person_and_lose_no_photo(counts):
    samples = made_up(counts)
    splits = VerifierData(root="anywhere").split(samples)
    assert not shared_labels(splits)
    assert sorted(s.name for split in splits.values() for s in split) == sorted(
        s.name for s in samples
    )


def test_lfw_downloads_and_sets_aside_100_by_8(monkeypatch, tmp_path):
    VerifierData().generate(Path("lfw"))
    with tarfile.open("lfw.tgz", "w:gz") as tar:
        tar.add("lfw")
    monkeypatch.setenv("PERCEPTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(verifier, "LFW_SHA256", file_hash(Path("lfw.tgz")))
    data = VerifierData()
    with serving(directory=tmp_path) as address:
        monkeypatch.setattr(verifier, "LFW_URL", f"{address}/lfw.tgz")
        assert len(data.find(data.folder())) == 160
    assert not data.shareable

    splits = data.split(made_up([3, 12] * 150))
    assert [s.name for s in splits["test"]] == [
        f"p{p}/{i}" for p in range(1, 200, 2) for i in range(8)
    ]
    assert not shared_labels(splits)


def test_folders_are_people():
    for name in ("zip/Ann/10.JPG", "zip/Ann/2.png", "zip/Bob/1.png", "zip/Bob/._1.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert [(s.label, s.files[0].stem) for s in find_people(Path())] == [
        ("Ann", "2"),
        ("Ann", "10"),
        ("Bob", "1"),
    ]
    with pytest.raises(UserError, match="one folder per person"):
        find_people(Path("zip/Ann"))
    shutil.copytree("zip/Ann", "zip/Bob/Ann")
    with pytest.raises(UserError, match="would count as one person"):
        find_people(Path())


def test_a_person_in_two_splits_is_refused():
    VerifierData().generate(Path("data/train"))
    shutil.copytree("data/train/Person_1", "data/test/person 1")
    with pytest.raises(UserError, match=r"(?i)person.1: train and test"):
        VerifierData(root="data", align=False).load()


ROWS = [
    ["My", "pairs"],
    ["2", "3"],
    *(([["Zoë_A", "1", "12"]] * 3 + [["Zoë_A", "2", "Bob", "1"]] * 3) * 2),
]


@given(
    st.sampled_from(["\t", " ", "  ", ",", ";", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.sampled_from([str, str.upper]),
)
def test_pairs_files_as_people_save_them(tmp_path_factory, separator, newline, encoding, case):
    path = tmp_path_factory.mktemp("pairs") / "pairs.txt"
    path.write_bytes(
        case(newline.join(separator.join([*row, ""]) for row in ROWS)).encode(encoding)
    )
    pairs = read_pairs(path)
    assert [pair.fold for pair in pairs] == [0] * 6 + [1] * 6
    assert (pairs[0].first, pairs[0].second, pairs[-1].second) == (
        ("zoë_a", 1),
        ("zoë_a", 12),
        ("bob", 1),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 300\nAnn 1 2", "announces 6000 pairs, but has 1"),
        ("Ann 1 two", "line 1"),
        ("", "fewer than 10"),
    ],
)
def test_bad_pairs_files(text, message):
    Path("pairs.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_pairs(Path("pairs.txt"))


def test_yunet_finds_what_opencv_finds_with_it(shared):
    path = shared / "weights/face_detection_yunet_2023mar.onnx"
    ours = pickle.loads(pickle.dumps(YuNet(path)))
    photos = [np.array(read_image(file)) for file in sorted(shared.glob("data/lfw_train/A*/*"))[:6]]
    for picture in (*photos, np.hstack(photos)[20:], np.zeros((40, 70, 3), np.uint8)):
        theirs = cv2.FaceDetectorYN.create(str(path), "", picture.shape[1::-1], 0.6)
        _, rows = theirs.detect(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        expected = np.empty((0, 15)) if rows is None else rows
        np.testing.assert_allclose(ours(picture), expected, atol=0.01)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_detector_is_named(content):
    Path("yunet.onnx").write_bytes(content)
    with pytest.raises(UserError, match=r"yunet\.onnx is not a YuNet"):
        YuNet(Path("yunet.onnx"))
