"""The model card of an export, from a run's recorded settings and metrics."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from perceptlab.comparison.tables import Table
from perceptlab.config.recipes import flatten, task_name
from perceptlab.config.settings import Settings
from perceptlab.metrics.info import recorded_metrics
from perceptlab.runs.folder import RunFolder


def model_card(
    settings: Settings,
    checkpoint: Path | None,
    facts: Mapping[str, object],
    more: Sequence[Table] = (),
) -> str:
    """Markdown on the model's training and scores, then `more`. It names no path and no person."""
    facts = {"recipe": settings.recipe, "data": _data_name(flatten(settings.as_config())), **facts}
    tables = [
        Table("Training", ["", "value"], [[name, str(value)] for name, value in facts.items()]),
        Table("Test metrics", ["metric", "value", "95% interval", "meaning"], _scores(checkpoint)),
        *more,
    ]
    return "\n".join(
        [
            f"# A perceptlab {task_name(settings.model.class_path)} model\n",
            "`preprocessing.json` says what the inputs and outputs mean, `labels.json` what any "
            "logits stand for, and `model.safetensors` holds the weights. The licences of the "
            "pretrained weights and the terms of the training data apply to this model too.\n",
            *(t.markdown() if t.rows else f"### {t.title}\n\nNone recorded.\n" for t in tables),
        ]
    )


def _data_name(options: dict[str, object]) -> object:
    if root := options.get("data.root"):
        return Path(str(root)).name
    return "generated" if options.get("data.demo") else options.get("data.dataset", "the recipe's")


def _scores(checkpoint: Path | None) -> list[list[str]]:
    """The run's test scores, which are those of its best checkpoint alone."""
    if not checkpoint:
        return []
    folder = RunFolder(checkpoint.parent)
    if checkpoint != folder.best or not (folder.metrics.is_file() and folder.config.is_file()):
        return []
    scores, rows = folder.read_scores(), []
    meanings = {k: v.meaning for k, v in recorded_metrics(folder.read_config()).items()}
    for name, meaning in (meanings | {"n": "test samples"}).items():
        if (key := f"test/{name}") in scores:
            ends = (f"{scores[end]:.4g}" for end in (f"{key}_lo", f"{key}_hi") if end in scores)
            rows.append([key, f"{scores[key]:.4g}", " to ".join(ends), meaning])
    return rows
