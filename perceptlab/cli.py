"""The `perceptlab` command."""

import importlib
import sys
from collections.abc import Sequence

from perceptlab.errors import Halt, UserError, advice_on
from perceptlab.startup import hasten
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
    hasten()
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


def _usage() -> str:
    lines = ["usage: perceptlab COMMAND [--help] ...\n"]
    for name in COMMANDS:
        summary = str(importlib.import_module(f"perceptlab.commands.{name}").__doc__)
        lines.append(f"  {name:10}{summary.splitlines()[0]}")
    return "\n".join(lines)
