"""Labelled sound clips."""

from datamodules.tagger.module import TaggerData

__all__ = ["TaggerData"]
