"""Faces that are tilted, sideways or upside down, with no EXIF tag to say so."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from lit_modules.makeup.inference import retouch_photo
from perceptlab.callbacks.embedders import FaceEmbedder
from perceptlab.data.faces import FaceCrop
from perceptlab.data.samples import Sample
from perceptlab.media.faces import FaceFinder
from perceptlab.media.images import read_image
from perceptlab.networks.weights import find_weights

pytestmark = pytest.mark.usefixtures("real_weights")


@pytest.fixture
def finder():
    return FaceFinder(find_weights("yunet"))


@pytest.fixture
def photos(shared):
    return [read_image(min(shared.glob(f"data/lfw_train/{name}*/*"))) for name in "ABC"]


def turned(image, degrees):
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True)


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize("framing", ["landmarks", "box"])
@pytest.mark.parametrize("degrees", [50, 90, 115, 180, 205, 270])
def test_a_turned_photo_gives_the_upright_crop(photos, framing, degrees):
    crop = FaceCrop(32, 0, framing)

    def cropped(image):
        image.save("photo.bmp")
        return crop(Sample("photo", (Path("photo.bmp"),)))

    for photo in (*photos, photos[0].resize((900, 900)).crop((0, 100, 900, 800))):
        assert likeness(cropped(photo), cropped(turned(photo, degrees))) > 0.85


def test_a_sideways_face_replaces_a_false_upright_one(shared, finder):
    photo = read_image(shared / "data/lfw_train/Nestor_Kirchner/Nestor_Kirchner_0007.jpg")
    upright, sideways = finder.subject(photo), finder.subject(turned(photo, 270))
    assert sideways.box[:1:-1] == pytest.approx(upright.box[2:], rel=0.15)


def test_turned_people_match_themselves_and_no_stranger(shared):
    files = sorted(shared.glob("cases/face_[ab]_*.png"))
    assert len(files) == 6
    crop = FaceCrop(160, 0.15, "box")
    crops = np.stack([crop(Sample(file.name, (file,))) for file in files])
    embeddings = FaceEmbedder("facenet-casia-webface", mirror=False)(torch.from_numpy(crops))
    for (i, first), (j, second) in combinations(enumerate(embeddings), 2):
        cosine = torch.cosine_similarity(first, second, 0)
        assert cosine > 0.9 if i // 3 == j // 3 else cosine < 0.4


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_makeup_lands_on_the_same_places_in_a_turned_group(finder, photos, degrees):
    scene = Image.new("RGB", (800, 500), "grey")
    for index, photo in enumerate(photos):
        alone = photo.crop((35, 15, 115, 135))  # without the bystanders
        scene.paste(alone, (40 + 260 * index, 30 + 120 * index))
    lips = torch.zeros(96, 96)
    lips[68:90, 28:68] = 1

    def darken(crops):
        return {"output": crops - 0.2, "accepted": torch.tensor([True])}

    def change(image):
        photo, reports = retouch_photo(image, finder, darken, lips)
        assert len(reports) == 3
        return np.asarray(photo, int) - np.asarray(image, int)

    assert likeness(np.rot90(change(scene), degrees // 90), change(turned(scene, degrees))) > 0.8


def test_upright_faces_stay_as_they_were_first_seen(shared, finder):
    for pattern in ("lfw_train/A*/*1.jpg", "lfw_fvc/A*/*1.jpg", "cfp/*/profile_0[24].jpg"):
        for file in sorted(shared.glob(f"data/{pattern}"))[:25]:
            assert finder.subject(read_image(file)).turn == 0, file


def test_turning_invents_no_face(finder):
    noise = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    for size in ((1, 1), (400, 2), (320, 240)):
        assert finder.everyone(Image.fromarray(noise).resize(size)) == []
