import shutil

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.optim.swa_utils import update_bn

from perceptlab.networks.backbones import Backbone
from perceptlab.runs.export_spec import example_pictures
from tests.devices.sizes import FULL_SIZE

STAND_INS = {
    "resnet18": lambda: timm.create_model("resnet18"),
    "resnet50": lambda: timm.create_model("resnet50"),
    "inception-v3": lambda: timm.create_model("inception_v3"),
    "dinov2-small": lambda: Backbone("dinov2-small").network,
    "facenet-vggface2": lambda: Backbone("facenet").network,
    "vgg-face": lambda: Backbone("vgg16-fc7").network,
}


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    """A folder of random weights under the names of the pretrained ones."""
    folder = tmp_path_factory.mktemp("weights")
    for name, build in STAND_INS.items() if FULL_SIZE else ():
        torch.manual_seed(0)
        network = build()
        update_bn([example_pictures(160)], network)  # or every picture would get the same features
        save_file(network.state_dict(), folder / f"{name}.safetensors")
        if name == "vgg-face":
            (folder / "vgg16.safetensors").symlink_to(f"{name}.safetensors")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def without_downloads(stand_ins, monkeypatch, tmp_path):
    """Fail on any download, and remove the checkpoints afterwards: some take gigabytes."""
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(stand_ins))
    monkeypatch.setattr("perceptlab.networks.weights._download", lambda name, _: pytest.fail(name))
    yield
    for pattern in ("*.ckpt", "*.onnx*", "*.safetensors"):
        for path in tmp_path.rglob(pattern):
            path.unlink()
