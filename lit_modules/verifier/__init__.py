"""Face verification."""

from lit_modules.verifier.module import Verifier

__all__ = ["Verifier"]
