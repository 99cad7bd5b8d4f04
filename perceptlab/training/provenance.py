"""What a run records about the software that made it."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import perceptlab


@cache
def versions() -> dict[str, str]:
    """The versions that results depend on."""
    found = {"python": platform.python_version()}
    for name in ("perceptlab", "torch", "lightning", "timm", "numpy", "pillow", "wandb"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@cache
def git_commit() -> str | None:
    """The checkout's commit, ending in `-dirty` if it has changes. None outside a checkout."""
    checkout = Path(perceptlab.__file__).parent.parent
    if (checkout / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.check_output(
                command, cwd=checkout, stderr=subprocess.DEVNULL, text=True
            ).strip()
    return None
