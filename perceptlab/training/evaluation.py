"""Scoring a finished model."""

from contextlib import suppress
from pathlib import Path

from lightning import seed_everything

from perceptlab.config.settings import HOW_TRAINED, Options, Settings
from perceptlab.console import say, silenced
from perceptlab.data.samples import fingerprint
from perceptlab.errors import UserError
from perceptlab.runs.checkpoints import Checkpoint, Record
from perceptlab.runs.folder import RunFolder
from perceptlab.runs.loading import build_data, finished_model
from perceptlab.signals import StopRequest
from perceptlab.tracking.artifacts import record_use
from perceptlab.tracking.wandb_runs import new_run_id
from perceptlab.training.context import RunContext
from perceptlab.training.fitting import default_folder
from perceptlab.training.trainer import build_trainer


def evaluate(
    settings: Settings, checkpoint: Checkpoint | None, on: Path | None, out: Path | None
) -> None:
    """Score the model's test split, or all of `on`, into a folder of its own."""
    about: dict[str, object] = {"job": "evaluate"}
    folder = default_folder(settings)
    trained_on = _trained_on(settings, checkpoint) if checkpoint else None
    if checkpoint:
        home, step = checkpoint.path.resolve().parent, checkpoint.content["global_step"]
        about["scored"] = _description(checkpoint, on)
        if RunFolder(home).config.exists() and not out:
            RunFolder(home).refuse_links_out()
            folder = checkpoint.path.parent / "evaluations" / (on.resolve().name if on else "test")
        trained_as = checkpoint.record.settings["name"] or checkpoint.artifact or home.name
        settings.name = settings.name or f"{trained_as} on {on.resolve().name if on else 'test'}"
    if on:
        about["on"] = settings.data.init_args["root"] = str(on.absolute())
        settings.split_version = Options.split_version
    if settings.trainer["precision"] not in (None, 32, "32", "32-true"):
        say("Note: --trainer.precision is for training. Scores are always computed in float32.")
    if settings.optimizer or settings.lr_scheduler:
        raise UserError("--optimizer and --lr_scheduler are for training.")
    settings.trainer["precision"] = "32-true"

    record = Record(new_run_id(), {}, trained_on=trained_on)
    trainer, data = build_trainer(settings), build_data(settings)
    run = RunContext(settings, record, trainer, data, RunFolder(out or folder), about)
    with StopRequest().listening(), run.opened(new=True, numbered=not out):
        seed_everything(settings.seed_everything, verbose=False)
        model = finished_model(settings, checkpoint, data)
        record.fingerprints = run.load_data(["test"], on)
        if checkpoint:
            say(f"Scoring  {checkpoint.path}, from step {step} of run {checkpoint.record.id}")
            scored_on = checkpoint.record.fingerprints.get("test")
            same = scored_on in (None, record.fingerprints["test"])
            if not (same or on or trainer.fast_dev_run):
                say("Note: this test split is not the one that the run was scored on.")
            if trained_on is None and (on or not same):
                say("Note: without its training data, it is not known if the run saw these files.")
        with run.tracked():
            if checkpoint and checkpoint.artifact and run.tracker:
                record_use(run.tracker, checkpoint.artifact)
            run.score(model, {})
    if run.writes:
        say(f"Results and pictures are in {run.folder.path}.")


def _description(checkpoint: Checkpoint, on: Path | None) -> dict[str, object]:
    """What is scored, with all that `compare` needs to tell it from other checkpoints."""
    stored, step = checkpoint.record.settings, checkpoint.content["global_step"]
    training = {key: stored.get(key) for key in HOW_TRAINED}
    if on:
        training["training_data"] = stored["data"]["init_args"].get("root")
    home = RunFolder(checkpoint.path.parent)
    unfinished = home.config.exists() and not home.metrics.exists()
    if unfinished or (checkpoint.path != home.best and "optimizer_states" in checkpoint.content):
        is_last = checkpoint.path == home.last and not unfinished
        training["checkpoint"] = "last" if is_last else f"step {step}"
    about = {"id": checkpoint.record.id, "checkpoint": str(checkpoint.path), "step": step}
    artifact = {"artifact": checkpoint.artifact} if checkpoint.artifact else {}
    return about | artifact | {"training": training}


def _trained_on(settings: Settings, checkpoint: Checkpoint) -> str | None:
    """The checkpoint's training samples. Format 1 has only their fingerprint, to find them by."""
    record, data = checkpoint.record, build_data(settings)
    if record.trained_on is None and (data.root or data.generated):
        with suppress(UserError, OSError), silenced():
            samples = data.split(data.find(data.folder()))["train"]
            if fingerprint(samples) == record.fingerprints.get("train"):
                return " ".join(sample.content for sample in samples)
    return record.trained_on
