"""What a pix2pix model must beat on a data set: the mean photo, and another sample's photo.

python -m benchmarks.pix2pix_levels ROOT SIZE
"""

import sys

import torch

from datamodules.pix2pix import Pix2PixData
from perceptlab.console import show_table
from perceptlab.metrics.distributions import kid_shares
from perceptlab.metrics.pixels import pixel_scores
from perceptlab.networks.features import Dinov2Features

if __name__ == "__main__":
    data = Pix2PixData(root=sys.argv[1], size=int(sys.argv[2]), jitter=0)
    data.load(["train", "test"])
    train, test = (split[range(len(split))]["data"][..., 3:] for split in data.splits.values())
    mean = train.float().mean(0).round().to(torch.uint8).expand_as(test)
    answers = {"the mean training photo": mean, "another test photo": test.roll(1, dims=0)}
    features, rows = Dinov2Features(), []
    for name, answer in answers.items():
        scores = [values.mean().item() for values in pixel_scores(answer, test).values()]
        rows.append([name, kid_shares(features(answer), features(test)).mean().item(), *scores])
    show_table(["always answering", "kid_dinov2", "l1", "psnr", "ssim"], rows)
