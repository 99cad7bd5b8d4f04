"""Makeup removal."""

from lit_modules.makeup.module import Makeup

__all__ = ["Makeup"]
