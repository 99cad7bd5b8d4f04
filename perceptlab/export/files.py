"""The folder that `perceptlab export` writes."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from perceptlab.config.settings import Settings
from perceptlab.console import say, show_table
from perceptlab.errors import UserError
from perceptlab.export.card import model_card
from perceptlab.export.conversion import write_onnx
from perceptlab.runs.checkpoints import Checkpoint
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
        errors = {
            name: write_onnx(graph, folder / f"{name}.onnx")
            for name, graph in described.graphs.items()
        }
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        texts = {"preprocessing": described.preprocessing, "labels": list(described.labels)}
        for name, content in texts.items():
            write_text(folder / f"{name}.json", json.dumps(content, indent=2) + "\n")
        write_text(folder / "README.md", model_card(described, errors, settings, checkpoint))
    show_table(
        ["file", "relative error in ONNX Runtime"], ([f"{k}.onnx", v] for k, v in errors.items())
    )
    say(f"The model is in {out}. README.md there is its card.")
