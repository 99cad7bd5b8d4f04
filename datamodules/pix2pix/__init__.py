"""Paired pictures."""

from datamodules.pix2pix.module import Pix2PixData, Pix2PixResultsData

__all__ = ["Pix2PixData", "Pix2PixResultsData"]
