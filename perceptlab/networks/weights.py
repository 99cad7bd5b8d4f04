"""The table of pretrained weights, and reading weight files without running code in them."""

import hashlib
import os
import pickle
import pickletools
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from perceptlab.downloads import USER_AGENT, download
from perceptlab.errors import UserError
from perceptlab.storage import cache_folder, file_hash

Colour = tuple[float, ...]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LONGEST_MESSAGE = 2**20  # bytes; a cached file up to this size may be a server's excuse


@dataclass(frozen=True)
class Pretrained:
    """Where a set of weights comes from, and the input it expects.

    Attributes:
        source: A URL that ends in the file's name, if need be after `#`, or
            `OWNER/REPOSITORY/FILE` on the Hugging Face hub.
        licence: The publisher's terms.
        sha256: The checksum or its first digits, where one is published.
        size: The side of the input, in pixels.
        mean: Taken from RGB values in [0, 1].
        std: What they are then divided by.
    """

    source: str
    licence: str
    sha256: str | None = None
    size: int = 224
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD


def _facenet(file: str, sha256: str | None = None) -> Pretrained:
    source = f"https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/{file}"
    licence = "MIT, trained on data for non-commercial research"
    return Pretrained(source, licence, sha256, size=160, mean=(0.5,) * 3, std=(128 / 255,) * 3)


WEIGHTS = {
    "dinov2-small": Pretrained(
        "facebook/dinov2-small/model.safetensors", "Apache-2.0", "ae1e99fcefd534ed"
    ),
    "resnet18": Pretrained(
        "timm/resnet18.a1_in1k/model.safetensors", "Apache-2.0", "80c49dee3da4822c"
    ),
    "vgg16": Pretrained("timm/vgg16.tv_in1k/model.safetensors", "BSD-3-Clause", "57b026918159a6bf"),
    "vgg-face": Pretrained(
        "https://www.robots.ox.ac.uk/~albanie/models/pytorch-mcn/vgg_face_dag.pth",
        "non-commercial research only",
        "f070b241e3faf17a08c78f8700d334413230bac5de7fbcfd01b3cf05ce10de1a",
        mean=(129.186 / 255, 104.762 / 255, 93.594 / 255),  # RGB, as MatConvNet has it
        std=(1 / 255,) * 3,
    ),
    "facenet-vggface2": _facenet(
        "20180402-114759-vggface2.pt",
        "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
    ),
    "facenet-casia-webface": _facenet("20180408-102900-casia-webface.pt"),
    "yunet": Pretrained(
        "opencv/face_detection_yunet/face_detection_yunet_2023mar.onnx", "MIT", "8f2383e4dd3cfbb4"
    ),
    "inception-v3": Pretrained(
        "timm/inception_v3.tv_in1k/model.safetensors",
        "BSD-3-Clause",
        "9c452c63a67fd03a",
        299,
        (0.5,) * 3,
        (0.5,) * 3,
    ),
    "stylegan-ffhq": Pretrained(
        "https://drive.usercontent.google.com/download?id=1MEGjdvVpUsu1jB4zrXZN7Y4kBBOzizDQ"
        "&export=download&confirm=t#/karras2019stylegan-ffhq-1024x1024.pkl",
        "CC BY-NC 4.0",
    ),
    "stylegan2-ffhq": Pretrained(
        "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/ffhq.pkl",
        "NVIDIA Source Code License, non-commercial",
        "a205a346e86a9ddaae702e118097d014b7b8bd719491396a162cca438f2f524c",
    ),
    "inception-fid": Pretrained(
        "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/"
        "weights-inception-2015-12-05-6726825d.pth",
        "Apache-2.0",
        sha256="6726825d",
        size=299,
        mean=(128 / 255,) * 3,
        std=(128 / 255,) * 3,
    ),
}


def describe_weights(name: str) -> Pretrained | None:
    """The table's entry for a name or, for the name of any timm model, timm's."""
    if name in WEIGHTS:
        return WEIGHTS[name]
    import timm

    try:
        about = timm.get_pretrained_cfg(name)
    except RuntimeError:  # a model of timm's, but a tag that it does not have
        return None
    if not (about and about.hf_hub_id):
        return None
    source = f"{about.hf_hub_id}/model.safetensors"
    return Pretrained(source, str(about.license), None, about.input_size[-1], about.mean, about.std)


def local_weights(name: str) -> Path | None:
    """The file for a path or a name, if it is in `$PERCEPTLAB_WEIGHTS` or in our own cache."""
    if (path := Path(name).expanduser()).is_file():
        return path
    entry, places = describe_weights(name), []
    if folder := os.environ.get("PERCEPTLAB_WEIGHTS"):
        names = [name + suffix for suffix in ("", ".safetensors", ".pth", ".pt", ".pkl", ".onnx")]
        if entry and not entry.source.endswith("/model.safetensors"):
            names.append(Path(entry.source).name)
        places += [Path(folder, candidate).expanduser() for candidate in names]
    if entry and (cached := _cached(name, entry)).is_file():
        if cached.stat().st_size > LONGEST_MESSAGE or _is_whole(cached, entry.sha256):
            places.append(cached)
        else:
            cached.unlink(missing_ok=True)
    return next(filter(Path.is_file, places), None)


def find_weights(name: str) -> Path:
    """The file for a path or a name, downloaded if need be."""
    if path := local_weights(name):
        return path
    if not (entry := describe_weights(name)):
        raise UserError(f"{name} is no file, and none of these weights: {', '.join(WEIGHTS)}.")
    try:
        return _download(name, entry)
    except UserError as error:
        raise UserError(
            f"The weights {name} are missing. Fetch {entry.source} and put it, as "
            f"{name}{Path(entry.source).suffix}, in the folder $PERCEPTLAB_WEIGHTS. {error}"
        ) from error


def load_tensors(path: Path, mmap: bool = True) -> dict[str, Any]:
    """The dictionary in a safetensors or PyTorch file, which may hold tensors and plain types."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        if is_safetensors:
            return load_file(path)
        mmap = mmap and zipfile.is_zipfile(path)
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except Exception as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            raise UserError(f"{path} was refused: loading it would run {named[1]}.") from error
        cause = getattr(error, "strerror", None) or "it is damaged, or not a file of weights"
        raise UserError(f"Cannot read {path}: {cause}.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} holds a {type(content).__name__}, not named weights.")
    return content


def load_into(network: torch.nn.Module, state: dict[str, Any], source: object) -> None:
    """Give a network its weights, all of them, or say how the file differs."""
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise UserError(f"{source} does not fit {type(network).__name__}. {detail}") from error


def state_hash(network: torch.nn.Module) -> str:
    """A hash of a network's weights, whatever file, device or memory layout they came by."""
    digest = hashlib.sha256()
    for key, value in network.state_dict().items():
        if value.is_floating_point():
            digest.update(key.encode())
            digest.update(value.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:16]


def checked_hash(network: torch.nn.Module, known: str | None, source: object) -> str:
    """The `state_hash` of frozen weights, which must be the `known` one if a checkpoint has it."""
    if known not in (None, found := state_hash(network)):
        raise UserError(f"{source} does not hold the weights that this model was trained on.")
    return found


def _cached(name: str, entry: Pretrained) -> Path:
    return cache_folder() / "weights" / f"{name}{Path(entry.source).suffix}"


def _is_whole(path: Path, sha256: str | None = None) -> bool:
    """Whether a file has its checksum or, without one, reads to its end. Nothing in it is run."""
    if sha256:
        return file_hash(path).startswith(sha256)
    try:
        if path.suffix != ".pkl":
            load_tensors(path)
            return True
        with path.open("rb") as file:
            return sum(1 for _ in pickletools.genops(file)) > 1 and not file.read(1)
    except (UserError, ValueError):
        return False


def _download(name: str, entry: Pretrained) -> Path:
    if "://" in entry.source:
        return download(entry.source, _cached(name, entry), entry.sha256, _is_whole)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    owner, model, file = entry.source.split("/", 2)
    cached = try_to_load_from_cache(repository := f"{owner}/{model}", file)
    if isinstance(cached, str) and Path(cached).stat().st_size:
        return Path(cached)
    try:
        path = Path(
            hf_hub_download(repository, file, force_download=bool(cached), user_agent=USER_AGENT)
        )
    except Exception as error:
        raise UserError(
            f"The Hugging Face hub did not deliver it: {type(error).__name__}."
        ) from error
    if entry.sha256 and not file_hash(path).startswith(entry.sha256):
        path.resolve().unlink()  # the hub's cache would link to it again
        raise UserError("The file on the Hugging Face hub no longer has the known checksum.")
    return path
