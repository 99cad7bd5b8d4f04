"""Running the small ONNX models that find faces and voices."""

from typing import Any


def one_thread_session(model: str | bytes) -> Any:
    """A session for a model's path or content. It leaves the other cores to its callers."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
