"""A saved W&B workspace for a task."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

from perceptlab.callbacks.scorer import Scorer
from perceptlab.metrics.glossary import LOW, known_metrics
from perceptlab.runs.classes import import_class
from perceptlab.runs.recipes import task_name
from perceptlab.runs.settings import Settings
from perceptlab.runs.tracking import STEP_AXIS


def workspace(settings: Settings, entity: str, project: str) -> views.Workspace:
    """The task's runs by test data and recipe, with the scores and pictures of its scorers."""
    classes = [import_class(part.class_path, object) for part in settings.callbacks.values()]
    scorers = [cls for cls in classes if issubclass(cls, Scorer)]
    known, task = known_metrics(settings.as_config()), task_name(settings.model.class_path)
    monitored = [settings.monitor.partition("/")[2]] if settings.monitor else []
    tested = dict.fromkeys([*(name for cls in scorers for name in cls.scores), *monitored])
    validated = [name for cls in scorers if "val" in cls.splits for name in cls.scores]
    pictures = [
        [f"{split}/{name}" for split in cls.splits] for cls in scorers for name in cls.pictures
    ]

    def title(split: str, name: str) -> str:
        return f"{split}/{name}" + (f" ({known[name].direction})" if name in known else "")

    sections: dict[str, list] = {
        "Test": [panels.BarPlot(title=title("test", n), metrics=[f"test/{n}"]) for n in tested],
        "Validation": [
            panels.LinePlot(title=title("val", name), x=axis, y=[f"val/{name}"])
            for name in dict.fromkeys([*monitored, *validated])
            for axis in (STEP_AXIS, "_runtime")
        ],
        "Training": [
            panels.LinePlot(x=STEP_AXIS, metric_regex="^train/(?!lr$|samples_)", title="losses"),
            panels.LinePlot(x=STEP_AXIS, y=["train/lr"]),
            panels.LinePlot(x=STEP_AXIS, y=["train/samples_per_second"]),
        ],
        "Pictures": [panels.MediaBrowser(media_keys=keys) for keys in pictures],
        "Settings": [panels.RunComparer(diff_only=True)],
    }
    runs = views.RunsetSettings(
        filters=f"Config('task') = {task!r}",
        groupby=[views.Config("data_fingerprint"), views.Config("recipe")],
        pinned_columns=[f"summary:test/{name}" for name in list(tested)[:3]],
    )
    for name in monitored:
        best = f"val/{name}"
        runs.pinned_columns.append(f"summary:{best}")
        runs.order = [views.Ordering(views.Summary(best), ascending=known[name].goal == LOW)]
    return views.Workspace(
        entity=entity,
        project=project,
        name=f"perceptlab: {task}",
        sections=[
            views.Section(name=name, panels=shown, is_open=True)
            for name, shown in sections.items()
            if shown
        ],
        settings=views.WorkspaceSettings(x_axis=STEP_AXIS, max_runs=20),
        runset_settings=runs,
    )
