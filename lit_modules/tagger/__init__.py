"""Tagging sounds, and describing recordings."""

from lit_modules.tagger.module import Tagger

__all__ = ["Tagger"]
