"""Photos with makeup, each beside a bare one."""

import itertools

import torch

from datamodules.critics.module import CriticsData, FaceDataset
from datamodules.critics.photos import Photo, partners
from perceptlab.data.decoded import Decoded
from perceptlab.data.module import Batch
from perceptlab.errors import UserError
from perceptlab.media.pixels import from_pixels

Couple = tuple[int, int, bool]  # two positions in a split, and whether they show one person


class MakeupData(CriticsData):
    """The critics' photos and split, as an `input` and a `target` that may be `paired`."""

    def dataset(self, split: str) -> "CoupleDataset":
        photos = self.photos(split)
        if len({photo.made_up for photo in photos}) < 2:
            raise UserError(f"The {split} split needs photos both with and without makeup.")
        if split == "train":
            return CoupleDataset(self.splits[split], training_couples(photos))
        partner = partners(photos)
        return CoupleDataset(
            self.splits[split], [(i, partner.get(i, i), i in partner) for i in range(len(photos))]
        )

    def finish(self, batch: Batch, training: bool) -> Batch:
        both = from_pixels(batch.pop("data"))
        if training:
            mirrored = torch.rand(len(both), 1, 1, 1, device=both.device) < 0.5
            both = torch.where(mirrored, both.flip(3), both)
        source, target = both.chunk(2, dim=1)
        return {**batch, "input": source, "target": target}


class CoupleDataset(FaceDataset):
    """Two of a split's faces at a time, stacked along the channels."""

    def __init__(self, decoded: Decoded, couples: list[Couple]) -> None:
        super().__init__(decoded)
        self.couples = couples

    def __len__(self) -> int:
        return len(self.couples)

    def __getitem__(self, ids: list[int]) -> Batch:
        first, second, paired = map(list, zip(*(self.couples[i] for i in ids), strict=True))
        data = torch.cat([self.decoded[side]["data"] for side in (first, second)], dim=3)
        return {
            "id": torch.tensor(ids),
            "data": data,
            "paired": torch.tensor(paired),
            "bare": self.bare[first],
        }


def training_couples(photos: list[Photo]) -> list[Couple]:
    """Every pair, and then every photo that is left with one of the other kind."""
    partner = partners(photos)
    used = {*partner, *partner.values()}
    kinds = [
        [i for i, photo in enumerate(photos) if photo.made_up == kind] for kind in (True, False)
    ]
    left = [[i for i in kind if i not in used] for kind in kinds]
    queues = (
        itertools.chain(rest, itertools.cycle(kind)) for rest, kind in zip(left, kinds, strict=True)
    )
    strangers = itertools.islice(zip(*queues, strict=False), max(map(len, left)))
    return [(a, b, True) for a, b in partner.items()] + [(a, b, False) for a, b in strangers]
