"""Writing a graph as ONNX, and checking the file against PyTorch."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from perceptlab.errors import UserError
from perceptlab.runs.export_spec import Graph

CHECKED_BATCHES = (1, 3)  # neither is the size that is traced
TOLERANCE = 2e-3  # of an output's largest value; some features pass through float16


class _Traced(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.parts, self._call = nn.ModuleList(graph.parts.values()), graph.function.__call__  # type: ignore[operator]

    def forward(self, *inputs: Tensor) -> Any:
        return self._call(*inputs)


def write_onnx(graph: Graph, path: Path) -> float:
    """Write a graph with a free batch size, and return ONNX Runtime's largest relative error."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    examples, batch = tuple(graph.inputs.values()), torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        try:
            program: Any = torch.onnx.export(
                _Traced(graph).eval(),
                examples,
                input_names=list(graph.inputs),
                output_names=list(graph.outputs),
                dynamic_shapes=(tuple({0: batch} for _ in examples),),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise UserError(f"ONNX cannot express {path.name}: {cause}") from error
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    worst = float(np.max([_error(graph, session, size) for size in CHECKED_BATCHES]))
    if not worst <= TOLERANCE:
        raise UserError(
            f"{path.name} differs from the checkpoint by {worst:.2g}, so it is not kept."
        )
    return worst


def _error(graph: Graph, session: onnxruntime.InferenceSession, batch: int) -> float:
    inputs = {name: x[torch.arange(1, batch + 1) % len(x)] for name, x in graph.inputs.items()}
    expected = graph.function(*inputs.values())
    found = session.run(None, {name: x.numpy() for name, x in inputs.items()})
    pairs = zip([expected] if isinstance(expected, Tensor) else expected, found, strict=True)
    return np.max(
        [(a - torch.from_numpy(b)).abs().max() / (a.abs().max() + 1e-6) for a, b in pairs]
    )
