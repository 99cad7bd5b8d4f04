"""The captioner's data formats, training and predictions."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import perceptlab
from datamodules.captioner import CaptionerData
from datamodules.captioner.descriptions import find_described
from perceptlab.errors import UserError
from tests.helpers import OFFLINE, checkpoint, curve, metrics, run

TEXTS = {"000001.jpg": ["A café owner.", "He smiles; a lot."], "000002.jpg": ["A woman."]}
PAIRS = [(name, text) for name, texts in TEXTS.items() for text in texts]
V1 = [{"response_id": "1", "filename": n, "user_id": "2", "description": t} for n, t in PAIRS]
V01 = [
    {
        "img_id": 1,
        "image": n.replace("jpg", "bmp"),
        "descriptions": [{"desc_id": 1, "text": t} for t in ts],
    }
    for n, ts in TEXTS.items()
]
SHEET = "Faces\r\n\r\nFile;Caption\r\n" + "".join(f'{n.upper()};"{t}"\r\n;\r\n' for n, t in PAIRS)


@pytest.mark.parametrize(
    ("name", "content", "photos"),
    [
        ("clean.json", json.dumps(V1).encode(), "."),
        ("clean.json", json.dumps(V01, ensure_ascii=False).encode("utf-8-sig"), "img_align_celeba"),
        ("inner/My Faces.JSON", json.dumps(V1).encode("utf-16"), "inner/images"),
        ("captions.csv", SHEET.encode("cp1252"), "images"),
    ],
)
def test_every_format_gives_the_same_descriptions(name, content, photos):
    Path(photos).mkdir(parents=True, exist_ok=True)
    for photo in TEXTS:
        Path(photos, photo).touch()
    Path(name).write_bytes(content)
    Path("raw.json").write_text("[]")
    assert {p.files[0].name: p.references for p in find_described(Path(), None)} == TEXTS


def test_a_ready_split_is_kept_and_no_photo_is_in_two():
    CaptionerData().generate(root := Path("faces"))
    records = json.loads((root / "captions.json").read_text())
    (root / "train.json").write_text(json.dumps(records[:100]))
    (root / "test.json").write_text(json.dumps(records[90:]))
    data = CaptionerData()
    splits = data.split(data.find(root))
    assert [len(photos) for photos in splits.values()] == [72, 18, 70]
    assert len({photo.name for photos in splits.values() for photo in photos}) == 160


junk = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.just("a.jpg"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["image", "text"]), inner),
    max_leaves=8,
)


@given(st.lists(junk, max_size=3) | junk)
def test_any_json_gives_descriptions_or_a_message(tmp_path_factory, content):
    (folder := tmp_path_factory.mktemp("fuzz")).joinpath("a.jpg").touch()
    (folder / "list.json").write_text(json.dumps(content))
    try:
        assert all(photo.name == "a.jpg" for photo in find_described(folder, None))
    except UserError as error:
        assert "list.json" in str(error)


def test_the_demo_says_what_is_there(demo_run):
    folder = demo_run("captioner")
    scores = metrics(folder)
    assert scores["test/cider_d"] > 7 > 5 > scores["test/cider_d_shuffled"]
    assert scores["test/bleu"] > 80 and "test/probe_caption_change_low" in scores
    assert "nrefs:1" in (folder / "test_signatures.csv").read_text()
    assert (folder / "media/test_attention.png").exists()
    assert checkpoint(folder, "best")["state_dict"]["_extra_state"]["search"]["beams"] in (2, 5)


def test_cached_features_train_as_plain_ones_do_and_an_encoder_can_be_tuned():
    options = ["--trainer.max_steps=4", "--trainer.log_every_n_steps=1", "--trainer.precision=32"]
    tuned = ["--model.train_from", "layer4", "--model.backbone_lr", "0.01"]
    for name, more in {"fast": [], "plain": ["--speed", "plain"], "tuned": tuned}.items():
        run("train", "captioner/demo", "--out", name, "--probe=null", *options, *more, *OFFLINE)
    fast, plain = ([loss for _, loss in curve(name, "train/words")] for name in ("fast", "plain"))
    assert fast == pytest.approx(plain, rel=0.02)
    before, after = (checkpoint(name)["state_dict"] for name in ("plain", "tuned"))
    before = {key: before[key] for key in before if key.endswith("weight")}
    changed = [
        key for key in before if key.startswith("encoder") and not before[key].equal(after[key])
    ]
    assert changed and all("layer4" in key for key in changed)


def test_each_face_in_a_photo_is_described(demo_run, shared, real_weights, refused):
    shutil.copy(demo_run("captioner") / "best.ckpt", "model.ckpt")
    model = perceptlab.load("model.ckpt")
    model.model.hparams["margin"] = 0.6  # as after training on real photos
    photo = Image.new("RGB", (700, 300), "grey")
    for i, file in enumerate(sorted((shared / "data/face_captions/images").iterdir())[2:4]):
        photo.paste(Image.open(file).resize((200, 200)), (50 + 400 * i, 50))
    left, right = model.predict(photo)["faces"]
    assert left["box"][0] < 250 < 450 < right["box"][0]
    assert left["caption"].startswith("A person") and left["caption"].endswith(".")
    with pytest.raises(UserError, match="no face found"):
        model.predict(Image.new("RGB", (64, 64)))
