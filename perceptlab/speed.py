"""The fast defaults, chosen here from what the hardware supports."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from perceptlab.errors import UserError


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the device has bf16 instructions. Emulated, bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    has_them = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return has_them and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # ONEDNN_MAX_CPU_ISA may cap


@dataclass(frozen=True)
class Speed:
    """Fast, or plain: float32 eager PyTorch without caches."""

    fast: bool = True

    def memory_format(self, device: torch.device) -> torch.memory_format:
        """The layout of images and convolution weights. Channels-last slows float32 on a CPU."""
        pays = device.type == "cuda" or has_fast_bf16(device)
        return torch.channels_last if self.fast and pays else torch.contiguous_format

    def tune_allocator(self, device: torch.device) -> None:
        """Have glibc keep freed memory, or every step on a CPU faults its large tensors in anew.

        That holds for the whole process, so only commands call this.
        """
        if self.fast and device.type == "cpu" and platform.libc_ver()[0] == "glibc":
            trim_threshold, mmap_max = -1, -4  # from malloc.h
            ctypes.CDLL(None).mallopt(mmap_max, 0)
            ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)

    def laid_out(self, tensor: Tensor) -> Tensor:
        """A batch of float images in `memory_format`; any other tensor as it is."""
        if tensor.ndim == 4 and tensor.is_floating_point():
            return tensor.contiguous(memory_format=self.memory_format(tensor.device))
        return tensor

    def precision(self, device: torch.device) -> Literal["bf16-mixed", "32-true"]:
        """The trainer's precision on a device."""
        return "bf16-mixed" if self.fast and has_fast_bf16(device) else "32-true"

    def uses_graphs(self, device: torch.device, processes: int) -> bool:
        """Whether training steps can be replayed as CUDA graphs. None has run under DDP."""
        return self.fast and device.type == "cuda" and processes == 1

    def autocast(self, device: torch.device) -> torch.autocast:
        """The same precision outside a trainer."""
        enabled = self.precision(device) == "bf16-mixed"
        return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


@contextmanager
def float32(device: torch.device) -> Iterator[None]:
    """Compute without autocast, and without the TF32 that cuDNN would round convolutions to."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def best_device() -> torch.device:
    """The GPU if there is one."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    require_kernels(device)
    return device


def require_kernels(device: torch.device) -> None:
    """Stop if PyTorch was not built for this NVIDIA GPU. Its first kernel would fail obscurely."""
    if device.type != "cuda" or torch.version.hip:  # ROCm's GPUs also go by "cuda"
        return
    built, capability = torch.cuda.get_arch_list(), torch.cuda.get_device_capability(device)
    if not built or any(_runs_on(architecture, capability) for architecture in built):
        return
    build = "its CUDA 12.6 build (cu126)" if capability < (7, 5) else "a build for a later CUDA"
    raise UserError(
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)}, "
        f"of compute capability {capability[0]}.{capability[1]}, only for {', '.join(built)}. "
        f"Install {build}, or hide this GPU with CUDA_VISIBLE_DEVICES."
    )


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """Binaries (`sm_80`) run on later GPUs of their major version, and PTX (`compute_80`) on all.

    The suffix `a` ties either to that very version, and `f` to its major version.
    """
    if not (parts := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", architecture)):
        return True  # a kind that we cannot judge is no reason to stop
    kind, major, minor, suffix = parts.groups()
    target = int(major), int(minor)
    if suffix == "a":
        return capability == target
    portable = kind == "compute" and not suffix
    return capability >= target and (portable or capability[0] == target[0])
