"""The options of a mixing study or a set of stimuli. Importing them is instant."""

from collections.abc import Sequence
from dataclasses import dataclass

from perceptlab.errors import UserError
from perceptlab.ranges import numbers


@dataclass(frozen=True, kw_only=True)
class Design:
    """What is drawn, and how it is shown and measured. See `perceptlab stimuli --help`."""

    generator: str
    truncation: float = 0.7
    identity: str | None = "facenet-vggface2"
    inception: bool = True
    conditions: Sequence[str] = ("low", "high", "flip")
    strengths: Sequence[float] = (1.0,)
    distance: float | None = None
    ratings: str | None = None
    steps: Sequence[float] = (-2.0, -1.0, 1.0, 2.0)
    screen: float | None = None
    grey: bool = False
    oval: bool = False
    luminance: float | None = None
    contrast: float | None = None

    def __post_init__(self) -> None:
        limits = {"truncation": (-2, 2), "distance": (0.01, 2), "screen": (0, 0.9)}
        for name, (low, high) in {**limits, "luminance": (1, 254), "contrast": (1, 127)}.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise UserError(f"The {name} must be from {low} to {high}, not {value}.")
        if not all(abs(amount) <= 100 for amount in (*self.strengths, *self.steps)):
            raise UserError("Strengths and steps must be from -100 to 100.")
        if self.distance and list(self.strengths) != [1]:
            raise UserError("A target distance sets each strength, so give no strengths with it.")


def donor_seeds(seeds: Sequence[int], donors: str | None) -> list[int]:
    """A donor for each seed: those named, in turn, or else the seeds after the largest."""
    if donors is None:
        first = max(seeds) + 1
        return [(first + i) % 2**32 for i in range(len(seeds))]
    named = numbers(donors, "donors")
    return [named[i % len(named)] for i in range(len(seeds))]
