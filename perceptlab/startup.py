"""Making a command start sooner."""

import atexit
import gc
import importlib
import importlib.util
import logging
import sys
from typing import Any

LIGHTNING_TAKES = {
    "Metric": "metric",
    "MetricCollection": "collections",
    "__version__": "__about__",
}


def hasten() -> None:
    """Call this before importing Lightning."""
    # The libraries make a million lasting objects. Looking for garbage among them takes seconds.
    gc.set_threshold(2000, 10, 200)
    atexit.register(gc.freeze)
    if "torchmetrics" not in sys.modules:
        _defer_torchmetrics()


def _defer_torchmetrics() -> None:
    """Run the package's `__init__` only when it is asked for more than Lightning's base classes.

    That file imports every metric, and with them transformers, torchvision and much of SciPy.
    """
    spec: Any = importlib.util.find_spec("torchmetrics")
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    def attribute(name: str) -> Any:
        if name in LIGHTNING_TAKES:
            importlib.import_module(".utilities", spec.name)  # first, as they import each other
            return getattr(importlib.import_module(f".{LIGHTNING_TAKES[name]}", spec.name), name)
        del package.__getattr__
        spec.loader.exec_module(package)
        return getattr(package, name)

    vars(package).update(__getattr__=attribute, _logger=logging.getLogger(spec.name))
