"""Remembering how an object was made."""

import inspect
from typing import Any, Self


class KeepsArguments:
    """Keeps the arguments of `__init__`, so that a checkpoint can say how to make it again."""

    init_args: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self, names = super().__new__(cls), list(inspect.signature(cls.__init__).parameters)[1:]
        self.init_args = dict(zip(names, args, strict=False)) | kwargs
        return self
