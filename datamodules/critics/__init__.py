"""Photos with and without makeup."""

from datamodules.critics.module import CriticsData

__all__ = ["CriticsData"]
