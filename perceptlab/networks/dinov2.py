"""Meta's DINOv2-small, run by timm, which loads faster than transformers."""

import re
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import mkl

PATCH, PUBLISHED_PATCHES = 14, 37
TO_TIMM = {
    r"embeddings\.cls_token": "cls_token",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"encoder\.layer": "blocks",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention": "attn",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"^layernorm": "norm",
}


def dinov2(size: int) -> nn.Module:
    """The network for one input size, with random weights."""
    import timm

    network = timm.create_model("vit_small_patch14_dinov2", img_size=size, weight_init="skip")
    for name, layer in network.get_submodule("blocks").named_modules():
        if name.endswith(".attn"):
            layer.register_forward_pre_hook(_choose_attention)
        if isinstance(layer, nn.Linear):
            layer.__class__ = _Dense
    return network


def _choose_attention(attention: Any, inputs: tuple[Tensor]) -> None:
    """In bf16, a CPU's fused attention takes twice as long as two products and a softmax."""
    attention.fused_attn = not (inputs[0].is_cpu and torch.is_autocast_enabled("cpu"))


class _Dense(nn.Linear):
    """Run as a convolution where float32 products go to MKL, which is half as fast on AMD."""

    def forward(self, tokens: Tensor) -> Tensor:
        by_mkl = tokens.is_cpu and mkl.is_available() and not torch.is_autocast_enabled("cpu")
        if not by_mkl or torch.compiler.is_exporting():
            return super().forward(tokens)
        row = tokens[:, None].movedim(3, 1)  # [B, C, 1, T], channels-last
        return F.conv2d(row, self.weight[..., None, None], self.bias)[:, :, 0].mT


def dinov2_state(published: dict[str, Tensor], size: int) -> dict[str, Tensor]:
    """The published weights under timm's names, with the positions resized."""
    state = {}
    for key, value in published.items():
        for theirs, ours in TO_TIMM.items():
            key = re.sub(theirs, ours, key)
        state[key] = value
    for query in [key for key in state if ".query." in key]:
        parts = [state.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        state[query.replace("query", "qkv")] = torch.cat(parts)
    token, patches = state["pos_embed"].split([1, PUBLISHED_PATCHES**2], dim=1)
    grid = patches.mT.unflatten(2, (PUBLISHED_PATCHES, PUBLISHED_PATCHES))
    patches = F.interpolate(grid, size // PATCH, mode="bicubic").flatten(2).mT
    return state | {"pos_embed": torch.cat([token, patches], dim=1)}
