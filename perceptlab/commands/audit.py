"""Check a data set: counts, unreadable files, duplicates, and leaks between splits.

perceptlab audit verifier --data.root faces --identity facenet-casia-webface --out audit
"""

from collections.abc import Sequence

from perceptlab.commands.arguments import command_parser, parse_command, path


def main(argv: Sequence[str]) -> None:
    """Run the command."""
    parser = command_parser("audit", __doc__)
    parser.add_argument("source", nargs="?", metavar="RECIPE", help="whose data module reads it")
    parser.add_argument("--out", type=path, default="audit", metavar="DIR", help="default: audit")
    parser.add_argument(
        "--identity", metavar="WEIGHTS", help="a face embedder, to rank photos unlike their person"
    )
    args, overrides = parse_command(parser, argv)

    from perceptlab.audit.findings import audit
    from perceptlab.audit.report import write_report
    from perceptlab.callbacks.embedders import FaceEmbedder
    from perceptlab.runs.loading import build_data
    from perceptlab.training import sources

    config, _ = sources.model_config(args.source, args.trust)
    data = build_data(sources.resolve(config, args, overrides))
    embedder = FaceEmbedder(args.identity) if args.identity else None
    write_report(audit(data, embedder), args.out)
