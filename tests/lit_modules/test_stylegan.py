"""The generators, and the files that they are read from."""

import argparse
import os
import pickle
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from perceptlab.errors import UserError
from perceptlab.networks.stylegan.files import read_generator
from perceptlab.networks.stylegan.pytorch import random_generator

GOLDEN = {
    "stylegan1_tf": "network.pkl",
    "stylegan2_tf": "network.pkl",
    "stylegan2_ada": "network-snapshot.pkl",
    "stylegan2_rosinality": "network.pt",
}


def assert_golden(path, folder):
    expected, generator = np.load(folder / "expected.npz"), read_generator(str(path))
    w = generator.styles(expected["z"])
    mixed = w[0].clone()
    mixed[2:4] = w[1, 2:4]
    truncated = generator.styles(expected["z"][:1], 0.7)
    pictures = generator(torch.cat([w, truncated, mixed[None]]))
    wanted = [
        expected[name].reshape(-1, *pictures.shape[1:])
        for name in ("image", "image_truncated", "image_mixed")
    ]
    np.testing.assert_allclose(w, expected["w"], atol=1e-4)
    np.testing.assert_allclose(pictures, np.concatenate(wanted), atol=1e-3)


@pytest.mark.parametrize("name", GOLDEN)
def test_each_tools_own_output(name, shared):
    assert_golden(shared / "golden" / name / GOLDEN[name], shared / "golden" / name)


class Network:
    __module__ = "dnnlib.tflib.network"


class EasyDict(dict):
    __module__ = "dnnlib.util"


class Persistent:
    def __init__(self, meta):
        self.meta = meta

    def __reduce__(self):
        return _reconstruct_persistent_obj, (self.meta,)


def _reconstruct_persistent_obj(meta):
    return Persistent(meta)


_reconstruct_persistent_obj.__module__ = "torch_utils.persistence"


@pytest.fixture
def unpickled(shared, monkeypatch):
    """Open a golden pickle with stand-ins for NVIDIA's classes, so that it can be saved again."""
    for thing in (Network, EasyDict, _reconstruct_persistent_obj):
        parts = thing.__module__.split(".")
        for end in range(len(parts)):
            monkeypatch.setitem(sys.modules, ".".join(parts[: end + 1]), types.ModuleType("stub"))
        setattr(sys.modules[thing.__module__], thing.__name__, thing)
    return lambda name: pickle.loads((shared / "golden" / name / GOLDEN[name]).read_bytes())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("protocol", [1, 2, 5])
@pytest.mark.parametrize("name", ["stylegan1_tf", "stylegan2_ada"])
def test_other_pickle_protocols(name, protocol, unpickled, shared):
    Path("again.pkl").write_bytes(pickle.dumps(unpickled(name), protocol))
    assert_golden("again.pkl", shared / "golden" / name)


@pytest.mark.filterwarnings("ignore")
def test_a_generator_with_other_maths_is_refused(unpickled):
    networks = unpickled("stylegan2_tf")
    networks[2].static_kwargs["architecture"] = "resnet"
    Path("resnet.pkl").write_bytes(pickle.dumps(networks))
    with pytest.raises(UserError, match="architecture is not skip"):
        read_generator("resnet.pkl")


def test_a_rosinality_training_checkpoint(shared):
    folder = shared / "golden/stylegan2_rosinality"
    content = torch.load(folder / "network.pt")
    saved = {"g_ema": content["g_ema"], "args": argparse.Namespace(size=64)}
    torch.save(saved, "550000.pt", _use_new_zipfile_serialization=False)
    generator, expected = read_generator("550000.pt"), np.load(folder / "expected.npz")
    np.testing.assert_allclose(
        generator(generator.styles(expected["z"])), expected["image"], atol=1e-3
    )


def test_a_grey_generator_draws_its_one_channel_three_times(shared):
    folder = shared / "golden/stylegan2_rosinality"
    state, expected = torch.load(folder / "network.pt")["g_ema"], np.load(folder / "expected.npz")
    for key in state:
        if re.fullmatch(r"to_rgb(1|s\.\d)\.(conv\.weight|bias)", key):
            state[key] = state[key][:, :1].clone()
    torch.save(state, "grey.pt")
    generator = read_generator("grey.pt")
    np.testing.assert_allclose(
        generator(generator.styles(expected["z"])), expected["image"][:, [0, 0, 0]], atol=1e-3
    )


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


class Nested:
    def __reduce__(self):
        return torch.storage._load_from_bytes, (pickle.dumps(Hostile()),)


def test_no_code_in_a_pickle_runs():
    Path("plain.pkl").write_bytes(pickle.dumps({"G_ema": Hostile()}))
    Path("nested.pkl").write_bytes(pickle.dumps({"G_ema": Nested()}))
    torch.save({"g_ema": Hostile()}, "zipped.pt")
    for name, message in {
        "plain.pkl": "mkdir",
        "zipped.pt": "mkdir",
        "nested.pkl": "damaged",
    }.items():
        with pytest.raises(UserError, match=message):
            read_generator(name)
    assert not Path("ran").exists()


@given(
    at=st.floats(0, 1, exclude_max=True), junk=st.binary(min_size=1, max_size=8), cut=st.booleans()
)
def test_a_damaged_pickle_loads_or_is_named(shared, tmp_path_factory, at, junk, cut):
    data = (shared / "golden/stylegan2_tf/network.pkl").read_bytes()
    at, path = int(at * len(data)), tmp_path_factory.getbasetemp() / "fuzzed.pkl"
    path.write_bytes(data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    try:
        assert read_generator(str(path)).size <= 64
    except UserError as error:
        assert "fuzzed.pkl" in str(error)


def test_a_face_is_the_same_in_any_company_and_shared_stages_run_once():
    generator, calls = random_generator(64, 16), []
    assert np.array_equal(generator.latents([7])[0], np.random.RandomState(7).randn(1, 16)[0])
    w = generator.styles(generator.latents(range(4)), 0.7)
    w[1:3, :8] = w[0, :8]
    alone = torch.cat([generator(one[None]) for one in w])
    generator.stages[7].register_forward_hook(lambda *_: calls.append(1))
    assert torch.equal(generator(w), alone)
    assert len(calls) == 2


@pytest.mark.parametrize(
    "name", ["golden/stylegan1_tf/network.pkl", "weights/stylegan2-lfw-64.pkl"]
)
def test_bf16_keeps_40_db(name, shared):
    generator = read_generator(str(shared / name))
    w = generator.styles(generator.latents([0]), 0.7)
    exact, generator.dtype = generator.pixels(w).float(), torch.bfloat16
    assert 10 * torch.log10(255**2 / (generator.pixels(w) - exact).square().mean()) > 40
