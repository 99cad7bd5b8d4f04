import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from perceptlab import downloads
from perceptlab.cli import main
from perceptlab.errors import UserError
from perceptlab.speed import best_device
from tests.helpers import OFFLINE, run, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Only `make test-gpu` sees GPUs. The other tests expect a CPU's exact results."""
    on = os.environ.get("FULL_SIZE_ON")
    if on not in (None, "cpu", "gpu"):
        raise pytest.UsageError(f"FULL_SIZE_ON must be gpu or cpu, not {on!r}.")
    if on != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return
    try:
        if best_device().type == "cpu":
            raise UserError("PyTorch finds no GPU here. `make test` runs these tests on the CPU.")
    except UserError as error:
        raise pytest.UsageError(error) from None


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Keep the tests away from the user's cache, weights and W&B account."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
        del os.environ[name]
    os.environ.pop("PERCEPTLAB_WEIGHTS", None)
    os.environ.update(
        PERCEPTLAB_CACHE=str(home / "cache"),
        NETRC=str(home / "netrc"),
        WANDB_CONFIG_DIR=str(home / "wandb"),
        WANDB_BASE_URL="http://127.0.0.1:9",
        WANDB_ERROR_REPORTING="false",
        COLUMNS="120",
    )


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """Work in an empty folder, and download from loopback or the model hub only."""
    fetch = downloads._fetch

    def fetch_locally(url, *arguments):
        if not url.startswith("http://127.0.0.1"):
            raise UserError(f"Tests do not fetch {url}.")
        fetch(url, *arguments)

    monkeypatch.setattr(downloads, "_fetch", fetch_locally)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if "PERCEPTLAB_SHARED" not in os.environ:
        pytest.skip("needs the real data in $PERCEPTLAB_SHARED")
    return Path(os.environ["PERCEPTLAB_SHARED"])


@pytest.fixture
def refused(capsys):
    """Run a command that must end with status 2, and give its message."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(word) for word in arguments]) == 2
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="session")
def facades(tmp_path_factory):
    """Made-up side-by-side pictures, as a user's own folder."""
    from datamodules.pix2pix import Pix2PixData

    root = tmp_path_factory.mktemp("data") / "my façades"
    Pix2PixData().generate(root)
    return root


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory, facades):
    """A short pix2pix run that was never stopped. Copy it before changing it."""
    return train(tmp_path_factory.mktemp("runs") / "run", "--data.root", facades, wandb=True)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """Gives a task's finished demo, which is trained once. Copy it before changing it."""

    home = tmp_path_factory.getbasetemp()
    home = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home  # which all workers share

    def trained(task):
        with FileLock(home / f"{task}.lock"):
            if not (folder := home / "demos" / task).exists():
                run("train", f"{task}/demo", "--out", folder, *OFFLINE)
        return folder

    return trained


@pytest.fixture
def real_weights(shared, monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(shared / "weights"))
