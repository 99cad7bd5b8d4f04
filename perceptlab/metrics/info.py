"""What a scorer declares of each metric, and a run records: its meaning and its direction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from perceptlab.errors import UserError


@dataclass(frozen=True)
class MetricInfo:
    """A score that is logged under `val/` and `test/`.

    Attributes:
        goal: `max`, `min`, the ideal value, or None if it only describes.
        headline: Whether it comes before a run's other metrics. Runs are ranked by the first.
        depends: The options that change what it is measured against, although the files stay.
        splits: Where it is reported. A run fills this in from the scorer.
    """

    meaning: str
    goal: Literal["max", "min"] | float | None
    headline: bool = False
    depends: Sequence[str] = ()
    splits: Sequence[str] = ("val", "test")

    def merit(self, value: Any) -> Any:
        """A value or an array of them, on a scale where higher is better."""
        if isinstance(self.goal, int | float):
            return -abs(value - self.goal)
        return -value if self.goal == "min" else value

    @property
    def direction(self) -> str:
        """The goal in words."""
        words = {"max": "higher is better", "min": "lower is better", None: "no better or worse"}
        return words.get(self.goal, f"best at {self.goal}")  # type: ignore[arg-type]


def recorded_metrics(config: Mapping[str, Any]) -> dict[str, MetricInfo]:
    """The metrics in a run's `config.yaml`, by their names without `test/`, from the headline on.

    A metric that the run monitors although no scorer declares it comes first.
    """
    try:
        known = {name: MetricInfo(**about) for name, about in config["run"]["metrics"].items()}
        known = {k: replace(v, depends=list(map(str, v.depends))) for k, v in known.items()}
    except (TypeError, KeyError, AttributeError) as error:
        raise UserError(f"The metrics in a run's config.yaml are damaged: {error!r}.") from error
    name = str(config.get("monitor") or "").partition("/")[2]
    if name and name not in known:
        return {name: MetricInfo(name, "max" if config.get("mode") == "max" else "min"), **known}
    return known
