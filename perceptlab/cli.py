"""The `perceptlab` command."""

import atexit
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Sequence

from perceptlab.errors import Halt, UserError, advice_on
from perceptlab.streams import outliving_readers

COMMANDS = (
    "train",
    "evaluate",
    "predict",
    "stimuli",
    "compare",
    "sweep",
    "dashboard",
    "sync",
    "audit",
    "export",
)


@outliving_readers()
def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name not in COMMANDS:
        asked = name in ("-h", "--help")
        print(_usage(), file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    _set_up_process()
    try:
        importlib.import_module(f"perceptlab.commands.{name}").main(arguments)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except Halt as halt:
        print(halt, file=sys.stderr)
        return halt.status
    except KeyboardInterrupt:
        return 130
    except (MemoryError, RuntimeError) as error:
        if not (advice := advice_on(error)):
            raise
        print(f"Error: {advice}", file=sys.stderr)
        return 2
    return 0


def _set_up_process() -> None:
    """Change what is global. Only a command may: the modules also run in users' programs."""
    # The libraries make a million lasting objects. Looking for garbage among them takes seconds.
    gc.set_threshold(2000, 10, 200)
    atexit.register(gc.freeze)
    os.environ.update(WANDB_SILENT="true", WANDB_ERROR_REPORTING="false")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Pillow warns from 89 megapixels, which phones reach, and refuses from 179, which is our limit.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")


def _usage() -> str:
    lines = ["usage: perceptlab COMMAND [--help] ...\n"]
    for name in COMMANDS:
        summary = str(importlib.import_module(f"perceptlab.commands.{name}").__doc__)
        lines.append(f"  {name:10}{summary.splitlines()[0]}")
    return "\n".join(lines)
