"""The model card of an export."""

from pathlib import Path

from perceptlab.comparison.tables import Table
from perceptlab.config.recipes import flatten, task_name
from perceptlab.config.settings import Settings
from perceptlab.metrics.info import recorded_metrics
from perceptlab.networks.weights import describe_weights
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.export_spec import Export
from perceptlab.runs.folder import RunFolder


def model_card(
    export: Export, errors: dict[str, float], settings: Settings, checkpoint: Checkpoint | None
) -> str:
    """Markdown on the model's data, scores, files and licences. It names no path and no person."""
    options = flatten(settings.as_config())
    facts = {"recipe": settings.recipe, "data": _data_name(options)}
    if checkpoint:
        facts |= {"run": checkpoint.record.id, "steps": checkpoint.content["global_step"]}
        facts |= {f"{k} split's fingerprint": v for k, v in checkpoint.record.fingerprints.items()}
    graphs = [
        [
            f"{name}.onnx",
            ", ".join(
                f"{k} {['batch', *x.shape[1:]]}".replace("'", "") for k, x in graph.inputs.items()
            ),
            ", ".join(graph.outputs),
            f"{errors[name]:.1e}",
        ]
        for name, graph in export.graphs.items()
    ]
    named = [*export.origins, options.get("model.weights"), settings.init_from]
    origins = dict.fromkeys(name for name in named if name not in (None, "random", "imagenet"))
    licences = [
        [name, about.licence, about.source]
        if (about := describe_weights(name))
        else [Path(name).name, "unknown: a file or run of the trainer's own", ""]
        for name in origins
    ]
    tables = [
        Table("Training", ["", "value"], [[name, str(value)] for name, value in facts.items()]),
        Table("Test metrics", ["metric", "value", "95% interval", "meaning"], _scores(checkpoint)),
        Table("ONNX", ["file", "inputs", "outputs", "relative error in ONNX Runtime"], graphs),
        Table("Pretrained weights behind it", ["weights", "licence", "source"], licences),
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


def _scores(checkpoint: Checkpoint | None) -> list[list[str]]:
    """The run's test scores, which are those of its best checkpoint alone."""
    if not checkpoint:
        return []
    folder = RunFolder(checkpoint.path.parent)
    if checkpoint.path != folder.best or not (folder.metrics.is_file() and folder.config.is_file()):
        return []
    scores, rows = folder.read_scores(), []
    meanings = {k: v.meaning for k, v in recorded_metrics(folder.read_config()).items()}
    for name, meaning in (meanings | {"n": "test samples"}).items():
        if (key := f"test/{name}") in scores:
            ends = (f"{scores[end]:.4g}" for end in (f"{key}_lo", f"{key}_hi") if end in scores)
            rows.append([key, f"{scores[key]:.4g}", " to ".join(ends), meaning])
    return rows
