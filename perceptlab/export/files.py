"""The folder that `perceptlab export` writes."""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from perceptlab.comparison.tables import Table
from perceptlab.config.settings import Settings
from perceptlab.console import say, show_table
from perceptlab.errors import UserError
from perceptlab.export.card import model_card
from perceptlab.export.conversion import write_onnx
from perceptlab.export.program import Program
from perceptlab.networks.weights import describe_weights, find_weights
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.export_spec import DETECTOR, Export
from perceptlab.runs.loading import build_data, finished_model
from perceptlab.storage import replacing, write_text


@torch.no_grad()
def export(settings: Settings, checkpoint: Checkpoint | None, out: Path) -> None:
    """Write the whole folder, or nothing."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not empty. Choose another --out.")
    settings.speed = "plain"
    data = build_data(settings)
    described = finished_model(settings, checkpoint, data).eval().exported(data)
    weights = {
        f"{'' if name == 'model' else name}.{part}.{key}".lstrip("."): value.clone().contiguous()
        for name, graph in described.graphs.items()
        for part, network in graph.parts.items()
        if name == "model" or network not in described.graphs["model"].parts.values()
        for key, value in network.state_dict().items()
        if torch.is_tensor(value)
    }
    with replacing(out.resolve()) as folder:
        folder.mkdir()
        if described.finds_faces:
            shutil.copyfile(find_weights("yunet"), folder / DETECTOR)
        errors = {
            name: write_onnx(graph, folder / f"{name}.onnx")
            for name, graph in described.graphs.items()
        }
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        texts = {"preprocessing": described.preprocessing, "labels": list(described.labels)}
        for name, content in texts.items():
            write_text(folder / f"{name}.json", json.dumps(content, indent=2) + "\n")
        tables = [_graphs(described, errors), _licences(described, settings)]
        source = checkpoint.path if checkpoint else None
        card = model_card(settings, source, _facts(checkpoint), tables)
        if described.program:
            program = Program.read(described.program)
            write_text(folder / "predict.py", program.code)
            card += f"\n{program.markdown()}"
        write_text(folder / "README.md", card)
    show_table(
        ["file", "relative error in ONNX Runtime"], ([f"{k}.onnx", v] for k, v in errors.items())
    )
    say(f"The model is in {out}. README.md there is its card.")


def _facts(checkpoint: Checkpoint | None) -> dict[str, object]:
    if not checkpoint:
        return {}
    splits = {f"{k} split's fingerprint": v for k, v in checkpoint.record.fingerprints.items()}
    return {"run": checkpoint.record.id, "steps": checkpoint.content["global_step"], **splits}


def _graphs(described: Export, errors: dict[str, float]) -> Table:
    rows = [
        [
            f"{name}.onnx",
            ", ".join(
                f"{k} {['batch', *x.shape[1:]]}".replace("'", "") for k, x in graph.inputs.items()
            ),
            ", ".join(graph.outputs),
            f"{errors[name]:.1e}",
        ]
        for name, graph in described.graphs.items()
    ]
    return Table("ONNX", ["file", "inputs", "outputs", "relative error in ONNX Runtime"], rows)


def _licences(described: Export, settings: Settings) -> Table:
    named = [*described.origins, settings.model.init_args.get("weights"), settings.init_from]
    named += ["yunet"] * described.finds_faces
    origins = dict.fromkeys(name for name in named if name and name not in ("random", "imagenet"))
    rows = [
        [name, about.licence, about.source]
        if (about := describe_weights(name))
        else [Path(name).name, "unknown: a file or run of the trainer's own", ""]
        for name in origins
    ]
    return Table("Pretrained weights behind it", ["weights", "licence", "source"], rows)
