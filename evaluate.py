"""`perceptlab evaluate`, from a checkout. Run it with --help."""

import sys

from perceptlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
