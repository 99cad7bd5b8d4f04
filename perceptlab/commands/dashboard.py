"""Save a workspace for a task's runs in Weights & Biases.

perceptlab dashboard tagger --project sounds
"""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from perceptlab.commands.arguments import command_parser, parse_command, path


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("dashboard", __doc__)
    parser.add_argument("source", nargs="?", metavar="TASK", help="a task, a recipe, or a run")
    parser.add_argument("--entity", help="the user or team; by default $WANDB_ENTITY, or yours")
    args, overrides = parse_command(parser, argv)

    from perceptlab.console import say
    from perceptlab.runs.folder import RunFolder
    from perceptlab.tracking.account import project_name, signed_in
    from perceptlab.tracking.dashboards import workspace

    folder = RunFolder(path(args.source))
    if folder.config.is_file() and not (overrides or args.config or args.help or args.print_config):
        config = folder.read_config()
        reported = {key.partition("/")[2] for key in folder.read_scores()}
        declared = config["run"]["metrics"]
        config["run"]["metrics"] = {k: declared[k] for k in declared if k in reported} or declared
    else:
        config = _as_recorded(args, overrides)
    with signed_in("save a dashboard") as api:
        entity = args.entity or os.environ.get("WANDB_ENTITY") or str(api.default_entity)
        view = workspace(config, entity, project_name(config.get("project")))
        say(f"The dashboard is at {view.save().url}")


def _as_recorded(args: Namespace, overrides: list[str]) -> dict[str, Any]:
    """The settings and declarations that a run of the recipe would record."""
    from perceptlab.callbacks.scorer import declarations
    from perceptlab.config.classes import import_class
    from perceptlab.training import sources

    settings = sources.resolve(sources.model_config(args.source, args.trust)[0], args, overrides)
    classes = [import_class(part.class_path, object) for part in settings.callbacks.values()]
    return settings.as_config() | {"run": declarations(classes)}
