"""Checkpoints as W&B artifacts."""

from pathlib import Path

import wandb

from perceptlab.console import say
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.storage import cache_folder, made_once, short_hash
from perceptlab.tracking.account import project_name, signed_in
from perceptlab.tracking.wandb_runs import RunWandbLogger

FILE = "best.ckpt"


def log_checkpoint(tracker: RunWandbLogger, path: Path, recipe: str) -> None:
    """Log a run's best checkpoint as `model-ID:best`. An offline run sends it when it is synced."""
    with tracker.tolerant() as run:
        artifact = wandb.Artifact(f"model-{run.id}", type="model", metadata={"recipe": recipe})
        artifact.add_file(str(path), FILE, skip_cache=True)
        run.log_artifact(artifact, aliases=["best"])
        say(f"Artifact {run.project}/model-{run.id}:best")


def fetch_checkpoint(name: str) -> Checkpoint:
    """The checkpoint in an artifact, downloaded once."""
    with signed_in(f"fetch the artifact {name}") as api:
        artifact = api.artifact(name if "/" in name else f"{project_name(None)}/{name}")
        folder = made_once(
            cache_folder() / "artifacts" / short_hash(artifact.digest),
            lambda folder: artifact.get_entry(FILE).download(str(folder), skip_cache=True),
        )
        version = f"{artifact.qualified_name.partition(':')[0]}:{artifact.version}"
    checkpoint = Checkpoint.read(folder / FILE)
    checkpoint.artifact = version
    return checkpoint


def record_use(tracker: RunWandbLogger, name: str) -> None:
    """Have W&B's lineage show that this run used an artifact, which only an online run can."""
    with tracker.tolerant() as run:
        if not run.offline:
            run.use_artifact(name)
