"""Pairing and splitting photos with and without makeup."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.critics import CriticsData
from datamodules.critics.photos import Photo, find_photos, partners, read_manifest
from datamodules.makeup import training_couples
from perceptlab.errors import UserError

PAIRS = {
    "001_1_y": "001_1_n",
    "001_2_y": "001_2_n",
    "001_A_1": "001_B_1",
    "001_m": "001_n",
    "04265d138_mu": "04265d138",
    "04265d138_l": "04265d138",
    "Zoë": "zoë",
}


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)


def paired(photos):
    return {photos[a].files[0].stem: photos[b].files[0].stem for a, b in partners(photos).items()}


@pytest.mark.parametrize("folders", [("with", "without"), ("zip/Yes_Makeup", "zip/no makeup")])
def test_pairs_follow_names_and_numbers_hold_within_a_scheme(folders):
    for folder, names in zip(folders, ([*PAIRS, "MIW_1"], [*PAIRS.values(), "MIW_2"]), strict=True):
        write(*(f"{folder}/{name}.JPG" for name in names))
    photos = find_photos(Path())
    assert paired(photos) == PAIRS
    assert len({photo.label for photo in photos}) == 7


def test_identical_files_make_one_person():
    write("with/001_m.jpg", "without/001_n.jpg", "with/002_m.jpg", "with/003_m.jpg")
    Path("without/002_n.jpg").write_text("without/001_n.jpg")
    people = {photo.files[0].stem: photo.label for photo in CriticsData().find(Path())}
    assert people["001_m"] == people["002_m"] != people["003_m"]


@pytest.mark.parametrize(
    "text",
    [
        "with,without\nA/1.JPG,b/x.jpg\na/2.jpg,\n",
        "\ufeffMine;;\r\n\r\nWithout ; WITH ;note\r\nb\\x.jpg;a\\1.jpg;\r\n;;\r\n;a/2.jpg;odd\r\n",
        'person\twith\twithout\nAnn\t"a/1.jpg"\nann\t\tb/x.jpg\nBo\ta/2.jpg\n',
    ],
)
def test_manifests_as_people_save_them(text):
    write("a/1.jpg", "a/2.jpg", "b/x.jpg")
    Path("list.csv").write_bytes(text.encode())
    photos = read_manifest(Path("list.csv"), Path())
    assert (len(photos), paired(photos)) == (3, {"1": "x"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("with,without\na.jpg,c.jpg", "line 2: there is no file c.jpg"),
        ("with,without\na.jpg,b.jpg\nb.jpg,a.jpg", "line 3: .* contradicts"),
        ("before,after\na.jpg,b.jpg", "no header with the columns with and without"),
    ],
)
def test_bad_manifests(text, message):
    write("a.jpg", "b.jpg")
    Path("list.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_manifest(Path("list.csv"), Path())


photo_lists = st.lists(st.tuples(st.integers(0, 30), st.booleans())).map(
    lambda rows: [
        Photo(str(i), (), f"p{p}", made_up, f"p{p}") for i, (p, made_up) in enumerate(rows)
    ]
)


@given(photo_lists, photo_lists)
def test_a_persons_split_does_not_depend_on_the_other_photos(some, more):
    some = [*(Photo(f"q{n}", (), f"q{n}") for n in range(100)), *some]  # so no split is filled up
    alone, together = CriticsData().split(some), CriticsData().split(some + more)
    for name, photos in alone.items():
        assert photos == together[name][: len(photos)]


@given(photo_lists.filter(lambda photos: len({photo.made_up for photo in photos}) == 2))
def test_training_uses_every_photo(photos):
    couples = training_couples(photos)
    assert {i for a, b, _ in couples for i in (a, b)} == set(range(len(photos)))
    for a, b, is_pair in couples:
        assert (photos[a].made_up, photos[b].made_up) == (True, False)
        assert not is_pair or photos[a].label == photos[b].label


def test_both_public_sets_follow_one_split(shared):
    data = CriticsData()
    small, large = (
        {
            p.files[0].name: name
            for name, photos in data.split(data.find(shared / "data" / folder)).items()
            for p in photos
        }
        for folder in ("gan_makeup_data_96", "makeup_with_labels")
    )
    assert small.items() <= large.items()
    assert len(partners(find_photos(shared / "data/gan_makeup_data_96"))) == 884
