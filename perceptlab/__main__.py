"""`python -m perceptlab`, which is also how torchrun starts an installed copy."""

from perceptlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
