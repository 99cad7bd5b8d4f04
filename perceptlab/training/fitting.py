"""Starting and resuming a training run."""

import time
from pathlib import Path
from typing import Any

from lightning import LightningModule, seed_everything
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.model_helpers import is_overridden

from perceptlab.config.classes import check_stored, import_class
from perceptlab.config.recipes import flatten
from perceptlab.config.settings import Settings
from perceptlab.console import say
from perceptlab.data.module import TaskData
from perceptlab.data.samples import SPLITS
from perceptlab.errors import Halt, UserError
from perceptlab.runs.checkpoints import AtomicCheckpointIO, Checkpoint, Record
from perceptlab.runs.folder import RunFolder
from perceptlab.runs.gathering import from_first_process
from perceptlab.runs.loading import build_data, new_model, saved_model
from perceptlab.runs.optimizers import use_chosen_optimizers
from perceptlab.runs.task import Task
from perceptlab.signals import StopRequest
from perceptlab.tracking.artifacts import log_checkpoint
from perceptlab.tracking.wandb_runs import new_run_id
from perceptlab.training.checkpointing import RunCheckpoint
from perceptlab.training.compiling import compile_for_training
from perceptlab.training.context import RunContext, command_line
from perceptlab.training.loop import make_resumable
from perceptlab.training.refusals import refuse_what_cannot_work
from perceptlab.training.stages import stage_settings
from perceptlab.training.throughput import ThroughputMeter
from perceptlab.training.trainer import build_trainer

LIMITS = ("trainer.max_epochs", "trainer.max_steps", "trainer.max_time")
CHANGEABLE_ON_RESUME = {
    *LIMITS,
    *("monitor", "probe", "compile", "save_every"),
    *("upload_media", "upload_checkpoint", "name", "group", "tags", "data.workers"),
    *(f"trainer.{name}" for name in ("accelerator", "strategy", "devices", "num_nodes")),
    *(f"trainer.{name}" for name in ("logger", "log_every_n_steps", "enable_progress_bar")),
    *(
        f"trainer.{name}"
        for name in ("precision", "profiler", "detect_anomaly", "limit_predict_batches")
    ),
}


def default_folder(settings: Settings) -> Path:
    """Where a run goes without `--out`."""
    name = Path(settings.recipe.replace("/", "-")).name
    return Path("checkpoints", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")


def start(settings: Settings, out: Path | None) -> None:
    """Train a new run."""
    if not is_overridden(
        "training_step", import_class(settings.model.class_path, Task), LightningModule
    ):
        raise UserError(
            f"{settings.recipe} only evaluates: {command_line('evaluate', settings.recipe)}"
        )
    if settings.init_from:
        settings.init_from = str(Path(settings.init_from).expanduser().absolute())
    folder = RunFolder(out or default_folder(settings))
    _train(settings, folder, Record(new_run_id(), {}), None, new=True, numbered=not out)


def resume(folder: RunFolder, settings: Settings, run_id: str, stage_of: str | None = None) -> None:
    """Continue a run from its last checkpoint, or from the start if it never took a step."""
    if not folder.last.exists():
        if folder.history.exists() or folder.best.exists():
            raise UserError(
                f"{folder.last} is missing. Start a new run with --init_from {folder.path}."
            )
        return _train(settings, folder, Record(run_id, {}), None, new=False, stage_of=stage_of)
    last = Checkpoint.read(folder.last)
    before, now = flatten(last.record.settings), flatten(settings.as_config())
    paths = {
        f"data.{name}" for name in import_class(settings.data.class_path, TaskData).path_options
    }
    chosen = [key for key in now if key.startswith(("optimizer", "lr_scheduler"))]
    for key in [*before, *chosen]:
        option = ".".join(key.split(".")[:2])
        if now.get(key) != before.get(key) and option not in CHANGEABLE_ON_RESUME | paths:
            raise UserError(
                f"A resumed run keeps its {key} of {before.get(key)}. To go on with other "
                f"settings, start a new run with --init_from {folder.last}."
            )
    # best.ckpt may be newer than last.ckpt, so it alone knows the score to beat.
    best = Checkpoint.read(folder.best).record.best if folder.best.exists() else {}
    stopped = last.record.stopped_early and all(now.get(key) == before.get(key) for key in LIMITS)
    record = Record(run_id, {}, last.record.fingerprints, best, last.record.trained_on, stopped)
    _train(settings, folder, record, last, new=False, stage_of=stage_of)


def _train(
    settings: Settings,
    folder: RunFolder,
    record: Record,
    last: Checkpoint | None,
    new: bool,
    numbered: bool = False,
    stage_of: str | None = None,
) -> None:
    stop, meter = StopRequest(), ThroughputMeter()
    checkpointing = RunCheckpoint(folder, settings, record, stop, meter)
    trainer = build_trainer(settings, [meter, checkpointing], AtomicCheckpointIO(record))
    make_resumable(trainer, settings.seed_everything, checkpointing.between_steps)
    about = {"job": "train", "stage_of": stage_of} if stage_of else {"job": "train"}
    run = RunContext(settings, record, trainer, build_data(settings), folder, about)

    with stop.listening(), run.opened(new, numbered):
        fingerprints = run.load_data(SPLITS)
        if last and fingerprints != record.fingerprints:
            raise UserError(
                f"The data is not what this run began with. Point --data.root at that, "
                f"or start a new run with --init_from {folder.last}."
            )
        record.fingerprints = fingerprints
        refuse_what_cannot_work(trainer, settings, run.data)
        stages = {} if last else _train_stages(run)
        seed_everything(settings.seed_everything, verbose=False)
        model = saved_model(settings, last) if last else _first_model(run, stages)
        trained_on = {sample.content for sample in run.data.splits["train"].samples}
        record.trained_on = " ".join(sorted(trained_on.union((record.trained_on or "").split())))
        use_chosen_optimizers(model, settings)
        if settings.compile:
            compile_for_training(model, trainer.strategy.root_device)
        step = last.content["global_step"] if last else 0
        with run.tracked(resumed_at=step):
            if last:
                say(f"Resuming at step {step}")
            try:
                trainer.fit(model, run.data, ckpt_path=last.path if last else None)
            except (MisconfigurationException, ModuleNotFoundError, ValueError) as error:
                if isinstance(error, ValueError) and "val_check_interval" not in str(error):
                    raise
                raise UserError(str(error)) from error
            except Halt as halt:
                if stop.number or halt.status > 128:
                    again = _resume_command(
                        folder.path.parent if stage_of else folder.path, settings
                    )
                    raise Halt(f"{halt} Continue with: {again}", halt.status) from None
                raise
            if not meter.samples:
                raise UserError("The limits on epochs, steps and batches leave nothing to train.")
            read: Any = trainer.is_global_zero and Checkpoint.read(folder.path)
            best = from_first_process(trainer, read)  # all of it: not only tensors differ
            model.on_load_checkpoint(best.content)
            model.load_state_dict(best.content["state_dict"])
            say(f"Scoring {best.path.name}, from step {best.content['global_step']}")
            run.score(model, {"train/samples_per_second": meter.samples_per_second})
            if settings.upload_checkpoint and run.tracker:
                log_checkpoint(run.tracker, folder.best, settings.recipe)
    if run.writes and not stage_of:
        say(f"Results and pictures are in {folder.path}. Next:")
        say(f"  {command_line('evaluate', folder.path, '--on', 'DATA')}")
        say(f"  {command_line('predict', folder.path, 'FILES', '--out', 'predictions')}")


def _resume_command(folder: Path, settings: Settings) -> str:
    try:
        check_stored(settings.as_config(), folder)
    except UserError:
        return command_line("train", "--resume", folder, "--trust")
    return command_line("train", "--resume", folder)


def _first_model(run: RunContext, stages: dict[str, str]) -> Task:
    model = new_model(run.settings, run.data, **stages)
    if run.settings.init_from:
        source = Checkpoint.read(Path(run.settings.init_from))
        model.start_from(source.content["state_dict"], source.path)
        run.record.trained_on = source.record.trained_on
    return model


def _train_stages(run: RunContext) -> dict[str, str]:
    """Finish, in sub-folders, each run that the recipe needs and was not given."""
    main = run.settings
    needs = {name: recipe for name, recipe in main.needs.items() if not main.model.init_args[name]}
    if not needs:
        return {}
    run.join_processes()
    home = run.folder.path
    stages = {
        name: stage_settings(main, recipe, f"{main.name or home.name}/{name}")
        for name, recipe in needs.items()
    }
    for name, settings in stages.items():
        folder = RunFolder(home / name)
        if not folder.metrics.exists():
            say(f"\nFirst the {name}, with the recipe {settings.recipe}")
            resume(folder, settings, f"{run.record.id}-{name}", stage_of=run.record.id)
    say(f"Now {main.recipe} itself")
    return {name: str(home / name) for name in needs}
