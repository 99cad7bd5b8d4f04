"""Drawing one face under every condition of a design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from perceptlab.callbacks.style_mixing.conditions import Condition, conditions
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.display import displayed
from perceptlab.callbacks.style_mixing.measures import ChangeMeasures, Measured
from perceptlab.callbacks.style_mixing.ratings import fit_direction
from perceptlab.callbacks.style_mixing.screening import Screen
from perceptlab.errors import UserError
from perceptlab.media.pixels import to_pixels
from perceptlab.media.sheets import sheet, thumbnails
from perceptlab.networks.stylegan.files import read_generator
from perceptlab.speed import Speed

TOLERANCE, SEARCH_STEPS = 0.01, 12  # of a target identity distance
DONORS_TRIED, DONOR_STRIDE = 8, 100_000_007
CELL = 128  # px, on sheets

Mix = tuple[Condition, int]  # with its donor's seed


class LeftOutError(Exception):
    """A face does not meet the design. The message says why."""


@dataclass
class Trial:
    """A face's `pictures` as they are shown, the original first, and how each was made."""

    pictures: Tensor
    mixes: list[Mix]
    measured: Measured


class StyleMixer:
    """A design's generator, conditions and measures, on one device."""

    def __init__(self, design: Design, speed: Speed, device: torch.device) -> None:
        self.design, self.generator = design, read_generator(design.generator)
        generator, ratings = self.generator, Path(design.ratings or "").expanduser()
        generator.to(device, memory_format=speed.memory_format(device))  # type: ignore[call-overload]
        generator.shares = speed.fast
        if speed.precision(device) == "bf16-mixed":
            generator.dtype = torch.bfloat16
        self.conditions = conditions(
            design,
            generator.rows,
            lambda name: fit_direction(ratings, name, generator, design.truncation),
        )
        self.names = ["original", *(condition.name for condition in self.conditions)]
        typical = generator.pixels(generator.average.expand(1, generator.rows, -1))[0]
        self.measures = ChangeMeasures(design, typical, device)
        if design.distance and not self.measures.typical:
            raise UserError(
                "A target distance needs a generator of faces, and an identity embedder."
            )
        self._screen = None
        if design.screen is not None:
            self._screen = Screen(generator, design.truncation, self.measures, design.screen)

    def draw(self, z: np.ndarray, mixes: Sequence[Mix]) -> Tensor:
        """The face of a latent, then each of its changes, as uint8 [1 + len(mixes), S, S, 3]."""
        w = self._style(z)
        changed = [c.applied(w, self._donor(seed)) for c, seed in mixes if not c.flips]
        original, *others = self.generator.pixels(torch.stack([w, *changed]))
        return torch.stack(
            [original, *(original.flip(1) if c.flips else others.pop(0) for c, _ in mixes)]
        )

    def trial(self, z: np.ndarray, donor: int) -> Trial:
        """Draw, screen and measure a face's pictures."""
        mixes = [(condition, donor) for condition in self.conditions]
        if self.design.distance:
            original = self.draw(z, [])
            embedding = self.measures.embed(original, displayed(original, self.design))
            mixes = [self._matched(z, embedding, mix) if mix[0].rows else mix for mix in mixes]
        drawn = self.draw(z, mixes)
        for name, picture in zip(self.names, drawn, strict=True):
            if self._screen and name != "flip" and (fault := self._screen.fault(picture)):
                raise LeftOutError(f"{name}: {fault}")
        shown = displayed(drawn, self.design)
        return Trial(shown, mixes, self.measures(drawn, shown))

    def grid(self, z: np.ndarray, donors: Sequence[int], condition: Condition) -> Image.Image:
        """Sources down the left, donors along the top, and their mixes between them."""
        sources, givers = [self._style(one) for one in z], list(map(self._donor, donors))
        mixed = [w for s in sources for w in (s, *(condition.applied(s, d) for d in givers))]
        cells = torch.full((1 + len(givers) + len(mixed), CELL, CELL, 3), 255, dtype=torch.uint8)
        for i, picture in self.generator.draw(torch.stack([*givers, *mixed])):
            cells[1 + i] = thumbnails(to_pixels(picture), CELL)[0]
        return sheet(cells.unflatten(0, (1 + len(sources), -1)))

    def _matched(self, z: np.ndarray, original: Tensor, mix: Mix) -> Mix:
        """The mix at the target distance, from the first donor in a series that can reach it."""
        condition, first = mix
        w, target = self._style(z), self.design.distance or 0

        def miss(strength: float, donor: int) -> float:
            mixed = replace(condition, strength=strength).applied(w, self._donor(donor))
            drawn = self.generator.pixels(mixed[None])
            return (
                float((self.measures.embed(drawn, displayed(drawn, self.design)) - original).norm())
                - target
            )

        for donor in ((first + i * DONOR_STRIDE) % 2**32 for i in range(DONORS_TRIED)):
            (low, below), (high, above) = (0.0, -target), (1.0, miss(1.0, donor))
            strength, error = high, above
            for _ in range(SEARCH_STEPS if above > 0 else 0):  # false position, kept off the ends
                if abs(error) <= TOLERANCE:
                    break
                strength = round(low + (high - low) * np.clip(below / (below - above), 0.1, 0.9), 6)
                if (error := miss(strength, donor)) < 0:
                    low, below = strength, error
                else:
                    high, above = strength, error
            if abs(error) <= TOLERANCE:
                return replace(condition, strength=float(strength)), donor
        raise LeftOutError(
            f"{condition.name}: none of {DONORS_TRIED} donors gives a distance of {target}"
        )

    def _style(self, z: np.ndarray) -> Tensor:
        return self.generator.styles(z[None], self.design.truncation)[0]

    def _donor(self, seed: int) -> Tensor:
        return self._style(self.generator.latents([seed])[0])
