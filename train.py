"""`perceptlab train`, from a checkout. Run it with --help."""

import sys

from perceptlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
