"""A saved W&B workspace for a task."""

from collections import defaultdict

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

from perceptlab.config.recipes import Config, task_name
from perceptlab.metrics.info import recorded_metrics
from perceptlab.tracking.account import STEP_AXIS


def workspace(config: Config, entity: str, project: str) -> views.Workspace:
    """A task's runs by test data and recipe, with the metrics and pictures that a run records."""
    known, task = recorded_metrics(config), task_name(config["model"]["class_path"])
    monitored = [config["monitor"].partition("/")[2]] if config.get("monitor") else []
    tested, validated = (
        [n for n in known if split in known[n].splits] for split in ("test", "val")
    )
    pictures = defaultdict(list)
    for key in config["run"].get("pictures", []):
        pictures[key.partition("/")[2]].append(key)

    def title(split: str, name: str) -> str:
        return f"{split}/{name} ({known[name].direction})"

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
        "Pictures": [panels.MediaBrowser(media_keys=keys) for keys in pictures.values()],
        "Settings": [panels.RunComparer(diff_only=True)],
    }
    runs = views.RunsetSettings(
        filters=f"Config('task') = {task!r}",
        groupby=[views.Config("data_fingerprint"), views.Config("recipe")],
        pinned_columns=[f"summary:test/{name}" for name in tested[:3]],
    )
    for name in monitored:
        best = f"val/{name}"
        runs.pinned_columns.append(f"summary:{best}")
        runs.order = [views.Ordering(views.Summary(best), ascending=known[name].goal == "min")]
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
