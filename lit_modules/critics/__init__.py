"""The critics of makeup removal."""

from lit_modules.critics.module import Critics

__all__ = ["Critics"]
