"""Described faces."""

from datamodules.captioner.module import CaptionerData

__all__ = ["CaptionerData"]
