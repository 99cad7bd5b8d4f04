"""AdamW for weights that may be channels-last."""

from typing import Any

import torch
from torch import Tensor


class AdamW(torch.optim.AdamW):
    """Suits PyTorch's fused kernels, which walk a weight, its gradient and its moments in step."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lay the moments out as their weights are, which other hardware may not have done."""
        super().load_state_dict(state_dict)
        for weight, state in self.state.items():
            for name, moment in state.items():
                if moment.ndim and moment.stride() != weight.stride():
                    state[name] = torch.empty_like(weight).copy_(moment)

    def _init_group(self, group: dict[str, Any], *lists: list[Tensor]) -> bool:  # type: ignore[override]
        """Pass channels-last tensors as contiguous views, or a CPU would copy every gradient."""
        has_complex = super()._init_group(group, *lists)
        for tensors in lists if group["fused"] else ():
            tensors[:] = [
                t.movedim(1, -1) if t.is_cpu and t.ndim == 4 and not t.is_contiguous() else t
                for t in tensors
            ]
        return has_complex
