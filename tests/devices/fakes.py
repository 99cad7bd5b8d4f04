"""What GPUs do and refuse, imitated on a CPU."""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from lightning import Callback
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if torch.is_tensor(leaf)]


class FakeGraph(TorchDispatchMode):
    """A CUDA graph: recording changes nothing, and a replay runs the kernels but no Python.

    The kernels get the numbers and the memory that they were recorded with.
    """

    def __init__(self):
        super().__init__()
        self.kernels, self.addresses, self.before, self.replays = [], [], {}, 0

    @contextmanager
    def recording(self, **_):
        with torch.random.fork_rng([]), self:
            yield
        for memory, content in self.before.values():
            memory.copy_(content)

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel is not aten._local_scalar_dense.default, "a recording cannot read a value"
        for tensor in tensors_in(args, kwargs):
            if (memory := tensor.untyped_storage()).data_ptr() not in self.before:
                self.before[memory.data_ptr()] = memory, memory.clone()
            self.addresses.append((tensor, tensor.data_ptr()))
        result = kernel(*args, **kwargs or {})
        is_view = kernel.is_view or torch.Tag.inplace_view in kernel.tags
        if kernel.namespace == "aten" and not is_view:
            call = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.kernels.append((kernel, *call))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        assert all(tensor.data_ptr() == at for tensor, at in self.addresses), "memory has moved"
        for kernel, args, kwargs, result in self.kernels:
            for old, new in zip(*map(tensors_in, (result, kernel(*args, **kwargs))), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def fake_cuda_graphs():
    return mock.patch.multiple(
        torch.cuda,
        CUDAGraph=FakeGraph,
        graph=FakeGraph.recording,
        Stream=mock.Mock,
        current_stream=mock.Mock,
        stream=nullcontext,
    )


class OnApple(torch.Tensor):
    """A tensor on MPS. So is all that is computed from it, until `cpu()`."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        assert all(t.dtype != torch.float64 for t in tensors_in(result)), "MPS has no float64"
        return result


class Kernels(TorchDispatchMode):
    """Notes the kernels that MPS refuses, and those that CUDA refuses when asked to be exact."""

    NONDETERMINISTIC = (
        aten._adaptive_avg_pool2d_backward,
        aten.adaptive_max_pool2d_backward,
        aten.grid_sampler_2d_backward,
        aten.reflection_pad1d_backward,
        aten.upsample_linear1d_backward,
        aten._upsample_bilinear2d_aa_backward,
        aten._upsample_bicubic2d_aa_backward,
        aten.nll_loss2d_forward,
    )

    def __init__(self):
        super().__init__()
        self.not_on_mps, self.nondeterministic = set(), set()

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        result, name = kernel(*args, **kwargs or {}), kernel.overloadpacket.__name__
        if any(tensor.dtype == torch.float64 for tensor in tensors_in(result)):
            self.not_on_mps.add(f"{name} in float64")
        if name.endswith(("adaptive_avg_pool2d", "adaptive_max_pool2d")):
            sides = zip(args[0].shape[-2:], args[1], strict=True)
            if any(max(pair) % min(pair) for pair in sides):
                self.not_on_mps.add(f"{name} of sizes that do not divide")
        if kernel.overloadpacket in self.NONDETERMINISTIC:
            self.nondeterministic.add(name)
        return result


class Watched(Callback):
    """Keeps the `Kernels` of the latest run's training and validation steps."""

    def on_fit_start(self, *_):
        Watched.kernels, self.watching = Kernels(), ExitStack()

    def on_train_batch_start(self, *_):
        self.watching.enter_context(self.kernels)

    def on_train_batch_end(self, *_):
        self.watching.close()

    on_validation_batch_start = on_train_batch_start
    on_validation_batch_end = on_exception = on_train_batch_end


WATCHED = ["--trainer.callbacks+", f"{__name__}.Watched"]
