"""The generator of makeup removal, and the losses that know where makeup is."""

import torch.nn.functional as F
from torch import Tensor, nn

from lit_modules.makeup.face_parts import EYES, FACE, LIPS, SKIN, region
from perceptlab.networks.pooling import AveragePool
from perceptlab.networks.unet import UNet


class Remover(nn.Module):
    """A U-Net that draws the bare face or, as a `residual`, only the change within the face."""

    face: Tensor
    painted: Tensor
    skin: Tensor

    def __init__(self, size: int, width: int, depth: int, residual: bool) -> None:
        super().__init__()
        self.unet, self.residual = UNet(width, depth, dropout=0, per_image=False), residual
        self.coarse = AveragePool(8)
        for name, ellipses in {
            "face": FACE + EYES + LIPS,
            "painted": EYES + LIPS,
            "skin": SKIN,
        }.items():
            self.register_buffer(name, region(ellipses, size), persistent=False)
        if residual:  # so that it starts by changing nothing
            for parameter in self.unet.up[0].parameters():
                nn.init.zeros_(parameter)

    def forward(self, faces: Tensor) -> Tensor:
        drawn = self.unet(faces).float()
        if not self.residual:
            return drawn
        grey = drawn.mean(1, keepdim=True)
        box = drawn.new_full((3, 1, 5, 5), 1 / 25)  # on a CPU, nine times as fast as pooling
        drawn = grey + F.conv2d(drawn - grey, box, padding=2, groups=3)  # or its colour speckles
        # Away from eyes and lips only a faint, smooth tint is allowed. That is enough for blush,
        # and keeps the generator from painting blemishes, which critics take for bare skin.
        tint = F.interpolate(self.coarse(drawn), faces.shape[-1], mode="bilinear") / 4
        return (faces + self.painted * drawn + (self.face - self.painted) * tint).clamp(-1, 1)

    def pair_gaps(self, outputs: Tensor, faces: Tensor, bare: Tensor) -> Tensor:
        """How far each output is from a bare photo of the same person.

        That photo has another pose and light. So a residual generator compares only the eyes and
        lips, in colours averaged over a sixteenth of the width, and at the input's skin tone.
        """
        if not self.residual:
            return (outputs - bare).abs().mean((1, 2, 3))
        faces_tone, bare_tone = (
            ((x + 1) * self.skin).mean((2, 3), keepdim=True) for x in (faces, bare)
        )
        relit = ((bare + 1) * faces_tone / bare_tone.clamp(min=1e-3)).clamp(max=2) - 1
        gaps = F.avg_pool2d((outputs - relit) * self.painted, faces.shape[-1] // 16)
        return gaps.abs().mean((1, 2, 3)) / self.painted.mean()
