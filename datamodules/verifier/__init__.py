"""Photos of people."""

from datamodules.verifier.module import VerifierData

__all__ = ["VerifierData"]
