"""Run a trained model on files and folders.

perceptlab predict checkpoints/first label-maps/ --out photos
arecord -f cd | perceptlab predict checkpoints/tagger - --out live
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import command_parser, parse_command, path


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("predict", __doc__)
    parser.add_argument("source", nargs="?", metavar="RUN|CHECKPOINT|RECIPE")
    parser.add_argument("files", nargs="*", type=path, metavar="FILE", help="files or folders")
    parser.add_argument("--out", type=path, metavar="DIR", help="the folder for the results")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results there")
    parser.add_argument("--asr", metavar="NAME", help="short for the sound tagger's --model.asr")
    args, overrides = parse_command(parser, argv)
    overrides += ["--model.asr", args.asr] if args.asr else []
    if not (args.help or args.print_config or (args.files and args.out)):
        parser.error("name the files, and a folder for the results with --out")

    from perceptlab import signals, speed
    from perceptlab.runs import loading
    from perceptlab.training import prediction, sources

    config, checkpoint = sources.model_config(args.source, args.trust)
    settings = sources.resolve(config, args, overrides)
    model = loading.finished_model(settings, checkpoint, loading.build_data(settings))
    model.speed.tune_allocator(speed.best_device())
    with signals.StopRequest().listening():
        prediction.predict(model, args.files, args.out, args.overwrite)
