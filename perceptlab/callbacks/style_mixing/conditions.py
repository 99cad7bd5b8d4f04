"""The changes that can be made to a face's w."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.errors import UserError
from perceptlab.ranges import numbers


@dataclass(frozen=True)
class Condition:
    """A mix of `rows` from a donor, a step along a `direction`, or else the mirror image.

    Attributes:
        name: Its folder, and the end of its metrics' keys.
        strength: The donor's share of those rows, or the number of steps.
    """

    name: str
    rows: tuple[int, ...] = ()
    strength: float = 1.0
    direction: Tensor | None = field(default=None, compare=False)

    @property
    def flips(self) -> bool:
        """Whether it is the control, which changes no row."""
        return not self.rows and self.direction is None

    def applied(self, w: Tensor, donor: Tensor) -> Tensor:
        """A face's w, [rows, w_size], after the change."""
        if self.direction is not None:
            return w + self.strength * self.direction
        mixed, rows = w.clone(), list(self.rows)
        mixed[rows] = torch.lerp(w[rows], donor[rows], self.strength)
        return mixed


def named_rows(rows: int) -> dict[str, range]:
    """The rows of w that set pose, identity, both, and colouring."""
    low = range(8 if rows >= 10 else rows - 2, rows)
    return {
        "pose": range(2),
        "high": range(2, min(4, rows)),
        "coarse": range(min(4, rows)),
        "low": low,
    }


def conditions(design: Design, rows: int, direction: Callable[[str], Tensor]) -> list[Condition]:
    """A design's conditions, each mix at every strength and each attribute at every step."""
    named, found = named_rows(rows), []
    for text in (str(condition).strip().lower() for condition in design.conditions):
        if text == "flip":
            found.append(Condition(text))
        elif text in named or text[:1].isdigit():
            chosen = tuple(named[text] if text in named else numbers(text, "rows", rows))
            name = text if text in named else "rows_" + "_".join(text.replace(",", " ").split())
            found += [
                Condition(name if strength == 1 else f"{name}_{strength:g}", chosen, strength)
                for strength in design.strengths
            ]
        elif design.ratings and (name := "_".join(text.split())).isidentifier():
            along = direction(name)
            found += [Condition(f"{name}_{step:+g}", (), step, along) for step in design.steps]
        else:
            raise UserError(
                f"The condition {text} is none of {', '.join(named)} and flip, and no rows such "
                f"as 4-7. An attribute needs ratings, under a name of letters and digits."
            )
    if not found:
        raise UserError("Name at least one condition.")
    return list(dict.fromkeys(found))
