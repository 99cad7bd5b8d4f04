"""Starting and resuming a training run."""

import time
from pathlib import Path

from lightning import LightningModule
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.model_helpers import is_overridden

from perceptlab.console import say
from perceptlab.data.samples import SPLITS
from perceptlab.errors import Halt, UserError
from perceptlab.runs.artifacts import log_checkpoint
from perceptlab.runs.building import build_data, build_trainer, new_model, saved_model
from perceptlab.runs.checkpoints import Checkpoint, Record, RunIO
from perceptlab.runs.classes import import_class
from perceptlab.runs.cluster import first_process_says
from perceptlab.runs.compiling import compile_for_training
from perceptlab.runs.folder import RunFolder
from perceptlab.runs.job import Job, command_line
from perceptlab.runs.keeper import Keeper
from perceptlab.runs.loop import allow_unused_parameters, make_resumable
from perceptlab.runs.meter import Meter
from perceptlab.runs.recipes import flatten
from perceptlab.runs.settings import Settings
from perceptlab.runs.signals import StopRequest
from perceptlab.runs.stages import stage_settings
from perceptlab.runs.task import Task
from perceptlab.runs.tracking import new_run_id

LIMITS = ("trainer.max_epochs", "trainer.max_steps", "trainer.max_time")
CHANGEABLE_ON_RESUME = {
    *LIMITS,
    *("monitor", "probe", "compile", "save_every"),
    *("upload_media", "upload_checkpoint", "name", "group", "tags"),
    *("data.root", "data.images", "data.pairs", "data.workers"),
    *(
        f"trainer.{name}"
        for name in ("accelerator", "strategy", "devices", "num_nodes", "precision")
    ),
    *(f"trainer.{name}" for name in ("logger", "log_every_n_steps", "enable_progress_bar")),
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
    for key, value in before.items():
        if now.get(key) != value and key not in CHANGEABLE_ON_RESUME:
            raise UserError(
                f"A resumed run keeps its {key} of {value}. To go on with other settings, "
                f"start a new run with --init_from {folder.last}."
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
    stop, meter = StopRequest(), Meter()
    keeper = Keeper(folder, settings, record, stop, meter)
    trainer = build_trainer(settings, [meter, keeper], RunIO(record))
    make_resumable(trainer, settings.seed_everything, keeper.between_steps)
    about = {"job": "train", "stage_of": stage_of} if stage_of else {"job": "train"}
    job = Job(settings, record, trainer, build_data(settings), folder, about)

    with stop.listening(), job.opened(new, numbered):
        fingerprints = job.load_data(SPLITS)
        if last and fingerprints != record.fingerprints:
            raise UserError(
                f"The data is not what this run began with. Point --data.root at that, "
                f"or start a new run with --init_from {folder.last}."
            )
        record.fingerprints = fingerprints
        model = saved_model(settings, last) if last else _first_model(job)
        trained_on = {sample.content for sample in job.data.splits["train"].samples}
        record.trained_on = " ".join(sorted(trained_on.union((record.trained_on or "").split())))
        if not model.automatic_optimization:
            allow_unused_parameters(trainer)
        if settings.compile:
            compile_for_training(model, trainer.strategy.root_device)
        step = last.content["global_step"] if last else 0
        with job.tracked(resumed_at=step):
            if last:
                say(f"Resuming at step {step}")
            try:
                trainer.fit(model, job.data, ckpt_path=last.path if last else None)
            except MisconfigurationException as error:
                raise UserError(str(error)) from error
            except Halt as halt:
                if stop.number or halt.status > 128:
                    again = command_line(
                        "train", "--resume", folder.path.parent if stage_of else folder.path
                    )
                    raise Halt(f"{halt} Continue with: {again}", halt.status) from None
                raise
            if not meter.samples:
                raise UserError("The limits on epochs, steps and batches leave nothing to train.")
            best = Checkpoint.read(folder.path) if trainer.is_global_zero else None
            best = trainer.strategy.broadcast(best)  # all of it: not only tensors differ
            model.on_load_checkpoint(best.content)
            model.load_state_dict(best.content["state_dict"])
            say(f"Scoring {best.path.name}, from step {best.content['global_step']}")
            job.score(model, {"train/samples_per_second": meter.samples_per_second})
            if settings.upload_checkpoint and job.tracker:
                log_checkpoint(job.tracker, folder.best, settings.recipe)
    if job.writes and not stage_of:
        say(f"Results and pictures are in {folder.path}. Next:")
        say(f"  {command_line('evaluate', folder.path, '--on', 'DATA')}")
        say(f"  {command_line('predict', folder.path, 'FILES', '--out', 'predictions')}")


def _first_model(job: Job) -> Task:
    model = new_model(job.settings, job.data, **_train_stages(job))
    if job.settings.init_from:
        source = Checkpoint.read(Path(job.settings.init_from))
        model.start_from(source.content["state_dict"], source.path)
        job.record.trained_on = source.record.trained_on
    return model


def _train_stages(job: Job) -> dict[str, str]:
    """Finish, in sub-folders, each run that the recipe needs and was not given."""
    main = job.settings
    needs = {name: recipe for name, recipe in main.needs.items() if not main.model.init_args[name]}
    if not needs:
        return {}
    home = Path(first_process_says(job.trainer, str(job.folder.path)))
    stages = {
        name: stage_settings(main, recipe, f"{main.name or home.name}/{name}")
        for name, recipe in needs.items()
    }
    for name, settings in stages.items():
        folder = RunFolder(home / name)
        if not folder.metrics.exists():
            say(f"\nFirst the {name}, with the recipe {settings.recipe}")
            resume(folder, settings, f"{job.record.id}-{name}", stage_of=job.record.id)
    say(f"Now {main.recipe} itself")
    return {name: str(home / name) for name in needs}
