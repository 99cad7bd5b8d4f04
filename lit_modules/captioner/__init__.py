"""Describing a face in a sentence."""

from lit_modules.captioner.module import Captioner

__all__ = ["Captioner"]
