"""`perceptlab audit`."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from datamodules.verifier import VerifierData
from tests.helpers import DEMOS, run


def audited(*arguments):
    run("audit", *arguments)
    return json.loads(Path("audit/audit.json").read_text())


@pytest.mark.parametrize("name", DEMOS)
def test_every_task_can_be_audited(name):
    found = audited(name)
    assert found["samples"] == sum(found["splits"].values()) > 0
    assert found["unreadable"] == []
    assert "data:image" in Path("audit/audit.html").read_text()


def test_faults_are_found_and_names_stay_text():
    VerifierData().generate(Path("data/train"))
    Path("data/test/<b>Eve").mkdir(parents=True)
    Path("data/test/<b>Eve/empty.png").touch()
    Image.open("data/train/Person_0/Person_0_0001.png").resize((90, 90)).save(
        "data/test/<b>Eve/copy.jpg", quality=90
    )
    shutil.move("data/train/Person_1/Person_1_0001.png", "moved.png")
    Path("data/test/Person_1").mkdir()
    shutil.move("moved.png", "data/test/Person_1/1.png")
    shutil.copy("data/test/Person_1/1.png", "data/test/Person_1/2.png")

    found = audited("verifier/demo", "--data.root", "data", "--data.align", "false")

    def names(groups):
        return sorted(sorted(Path(file).name for file in group) for group in groups)

    assert names(found["duplicates"]) == [["1.png", "2.png"], ["Person_0_0001.png", "copy.jpg"]]
    assert names(found["leaks"]) == [["Person_0_0001.png", "copy.jpg"]]
    assert list(found["people_in_two_splits"]) == ["Person_1"]
    assert ["empty.png" in problem for problem in found["unreadable"]] == [True]
    assert found["classes"]["Person_1"] == 5
    assert "<b>Eve" not in Path("audit/audit.html").read_text()


@pytest.mark.usefixtures("real_weights")
def test_a_misfiled_photo_is_the_first_suspect(shared):
    *people, stranger = sorted((shared / "data/lfw_train").iterdir())[:6]
    for person in people:
        Path("faces", person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:4]:
            shutil.copyfile(photo, Path("faces", person.name, photo.name))
    shutil.copyfile(min(stranger.iterdir()), Path("faces", people[0].name, "stranger.jpg"))
    found = audited("verifier", "--data.root", "faces", "--identity", "facenet-casia-webface")
    assert found["suspects"][0].endswith("stranger.jpg")
