"""tinsmith and its peers, each behind the few calls that the harness needs."""

from __future__ import annotations

import abc
import importlib
import importlib.util
import operator
import os
import types
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

import tinsmith as ts

from .._numpy import readable_values
from .._quantized import AFFINE_GROUP
from .case import Case
from .operands import Layout, Operand

OURS = "tinsmith"


class Unsupported(Exception):
    """The library has no way to run this case."""


class Contender(abc.ABC):
    name: ClassVar[str]
    version: str
    slack: ClassVar[float] = 4
    """Times the case's tolerance: a peer rounds after each step, and may add in plain order."""
    is_specialist: ClassVar[bool] = False
    """Whether it is for a few ops only, and so is not missed on the others."""

    def __init__(self, device: ts.Device) -> None:
        self.device = device

    def takes_part_in(self, case: Case) -> bool:
        return not self.is_specialist or self.name in case.peers

    @abc.abstractmethod
    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]: ...

    @abc.abstractmethod
    def argument(self, operand: Operand) -> Any: ...

    @abc.abstractmethod
    def tensor(self, result: Any) -> ts.Tensor: ...

    @abc.abstractmethod
    def wait(self) -> None: ...


class Tinsmith(Contender):
    name = OURS
    version = ts.__version__
    slack = 1

    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]:
        return case.op

    def argument(self, operand: Operand) -> Any:
        return operand.quantized or operand.tensor

    def tensor(self, result: Any) -> ts.Tensor:
        if not isinstance(result, ts.Tensor):
            raise TypeError(f"op returned a {type(result).__name__}, but must return a Tensor")
        return result

    def wait(self) -> None:
        ts.synchronize(self.device)


class Peer(Contender):
    packages: ClassVar[tuple[str, ...]]
    """What must be installed. The first is the module that equivalents are given."""
    kinds: ClassVar[tuple[str, ...]]
    """The kinds of device that it runs on."""
    usual_kinds: ClassVar[tuple[str, ...]]
    """Those on which it takes part without being asked."""

    def __init__(self, device: ts.Device) -> None:
        super().__init__(device)
        self.module: Any = importlib.import_module(self.packages[0])
        self.version = str(self.module.__version__)

    @classmethod
    def missing_packages(cls) -> list[str]:
        roots = [package.partition(".")[0] for package in cls.packages]
        return [root for root in roots if importlib.util.find_spec(root) is None]

    def equivalent(self, case: Case) -> Any:
        if self.name not in case.peers:
            raise Unsupported("the case has no equivalent")
        return case.peers[self.name]

    def lookup(self, name: str) -> Any:
        return operator.attrgetter(name)(self.module)

    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]:
        equivalent = self.equivalent(case)
        function: Callable[..., Any] = (
            self.lookup(equivalent)
            if isinstance(equivalent, str)
            else types.MethodType(equivalent, self.module)
        )
        return function

    def tensor(self, result: Any) -> ts.Tensor:
        return ts.asarray(np.asarray(result), device="cpu")

    def wait(self) -> None:
        """A peer with no queue has finished when it returns."""


def _numpy_like_view(xp: Any, array: Any, layout: Layout | None) -> Any:
    if layout is None:
        return array
    strides = tuple(stride * array.itemsize for stride in layout.strides)
    return xp.lib.stride_tricks.as_strided(array.ravel()[layout.offset :], layout.shape, strides)


def _host_array(tensor: ts.Tensor) -> Any:
    if tensor.dtype == ts.bfloat16:
        raise Unsupported("it has no bfloat16 arithmetic")
    return tensor.numpy()


class NumPy(Peer):
    name = "numpy"
    packages = ("numpy",)
    kinds = ("cpu", "cuda", "metal", "sim")
    usual_kinds = ("cpu",)

    def __init__(self, device: ts.Device) -> None:
        super().__init__(device)
        if importlib.util.find_spec("threadpoolctl") is None:
            self.version += " (its BLAS picks its own thread count: threadpoolctl is missing)"
        else:
            threadpoolctl = importlib.import_module("threadpoolctl")
            threadpoolctl.threadpool_limits(ts.get_num_threads(), user_api="blas")

    def argument(self, operand: Operand) -> Any:
        return _numpy_like_view(np, _host_array(operand.stored), operand.layout)


class OnnxRuntime(Peer):
    name = "onnxruntime"
    packages = ("onnxruntime", "onnx")
    kinds = NumPy.kinds
    usual_kinds = ("cpu",)
    OPSET, IR_VERSION = 23, 11

    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]:
        helper = importlib.import_module("onnx.helper")
        parser = importlib.import_module("onnx.parser")
        names = "abcdefgh"[: len(operands)]
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in zip(names, map(self.argument, operands), strict=True)
        ]
        nodes = [parser.parse_node(node) for node in self.equivalent(case).split(";")]
        graph = helper.make_graph(nodes, "case", inputs, [helper.make_empty_tensor_value_info("y")])
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.OPSET)], ir_version=self.IR_VERSION
        )
        options = self.module.SessionOptions()
        options.intra_op_num_threads = ts.get_num_threads()
        options.log_severity_level = 4  # Its errors are raised too, and reported from there.
        session = self.module.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        return lambda *arrays: session.run(["y"], dict(zip(names, arrays, strict=True)))[0]

    def argument(self, operand: Operand) -> Any:
        return _host_array(operand.stored)


class Torch(Peer):
    name = "torch"
    packages = ("torch",)
    kinds: ClassVar[tuple[str, ...]] = ("cpu", "cuda", "metal")
    usual_kinds: ClassVar[tuple[str, ...]] = kinds

    def __init__(self, device: ts.Device) -> None:
        # Without huge pages, most of its time on a large result goes into page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        super().__init__(device)
        self.queue = {"cuda": self.module.cuda, "metal": self.module.mps}.get(device.kind)
        if self.queue is not None and not self.queue.is_available():
            raise Unsupported(f"this build of PyTorch can't use {device}")
        if device.kind == "cuda":
            self.module.cuda.set_device(device.index)
        self.module.set_num_threads(ts.get_num_threads())

    def argument(self, operand: Operand) -> Any:
        if self.device.kind == "metal":
            array = self.module.from_dlpack(operand.stored.to("cpu")).to("mps")
        else:
            array = self.module.from_dlpack(operand.stored)
        return array if operand.layout is None else array.as_strided(*operand.layout).detach()

    def tensor(self, result: Any) -> ts.Tensor:
        return ts.from_dlpack(result.cpu() if self.device.kind == "metal" else result)

    def wait(self) -> None:
        if self.queue is not None:
            self.queue.synchronize()


class CompiledTorch(Torch):
    name = "torch.compile"
    usual_kinds = ()  # It takes seconds for each case.

    def equivalent(self, case: Case) -> Any:
        if self.name not in case.peers and Torch.name in case.peers:
            return case.peers[Torch.name]
        return super().equivalent(case)

    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]:
        torch, equivalent = self.module, self.equivalent(case)
        named = self.lookup(equivalent) if isinstance(equivalent, str) else None

        def call(*arguments: Any) -> Any:
            return equivalent(torch, *arguments) if named is None else named(*arguments)

        # Past a few shapes of one function, it would stop compiling and run eagerly.
        torch.compiler.reset()
        compiled: Callable[..., Any] = torch.compile(call, fullgraph=True, dynamic=False)
        return compiled


class FlashTorch(Torch):
    """One back end of PyTorch's attention."""

    name = "torch.flash"
    kinds = usual_kinds = ("cuda",)
    is_specialist = True

    def argument(self, operand: Operand) -> Any:
        if operand.stored.dtype == ts.float32:
            raise Unsupported("it has no float32")
        return super().argument(operand)


class CudnnTorch(FlashTorch):
    name = "torch.cudnn"


class Int4Torch(FlashTorch):
    """PyTorch's product with 4-bit weights, which it gets with their scales and middles."""

    name = "torch.int4"

    def argument(self, operand: Operand) -> Any:
        if operand.stored.dtype != ts.bfloat16:
            raise Unsupported("it has only bfloat16")
        torch, values = self.module, super().argument(operand)
        if operand.quantized is None:
            return values
        groups = values.float().unflatten(1, (-1, AFFINE_GROUP))
        least, most = groups.aminmax(dim=2, keepdim=True)
        step = (most - least) / 15
        codes = ((groups - least) / step).round().flatten(1).to(torch.uint8)
        packed = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
        factors = torch.cat([step, least + 8 * step], 2).transpose(0, 1).bfloat16().contiguous()
        return packed, AFFINE_GROUP, factors


class Eager(Peer):
    """tinsmith's own ops, one at a time."""

    name = "eager"
    packages = (OURS,)
    kinds = usual_kinds = NumPy.kinds
    is_specialist = True

    def argument(self, operand: Operand) -> Any:
        return operand.tensor

    def tensor(self, result: Any) -> ts.Tensor:
        return ts.asarray(result)

    def wait(self) -> None:
        ts.synchronize(self.device)


class Dense(Eager):
    """tinsmith's own product, with quantised weights' values."""

    name = "dense"


class CuPy(Peer):
    name = "cupy"
    packages = ("cupy",)
    kinds = usual_kinds = ("cuda",)

    def __init__(self, device: ts.Device) -> None:
        super().__init__(device)
        self.module.cuda.Device(device.index).use()

    def argument(self, operand: Operand) -> Any:
        stored = operand.stored
        if stored.dtype == ts.bfloat16:
            if int(self.version.partition(".")[0]) < 14:
                raise Unsupported("it has no bfloat16 before version 14")
            array = self.module.from_dlpack(stored.view(ts.uint16)).view(ts.bfloat16.dtype)
        else:
            array = self.module.from_dlpack(stored)
        return _numpy_like_view(self.module, array, operand.layout)

    def tensor(self, result: Any) -> ts.Tensor:
        if result.dtype.name == "bfloat16":
            return ts.from_dlpack(result.view(np.uint16)).view(ts.bfloat16)
        return ts.from_dlpack(result)

    def wait(self) -> None:
        self.module.cuda.runtime.deviceSynchronize()


class Mlx(Peer):
    name = "mlx"
    packages = ("mlx.core",)
    kinds = ("cpu", "metal")
    usual_kinds = ("metal",)

    def __init__(self, device: ts.Device) -> None:
        super().__init__(device)
        self.module.set_default_device(self.module.cpu if device.kind == "cpu" else self.module.gpu)

    def lookup(self, name: str) -> Any:
        if name.startswith("nn."):
            return getattr(importlib.import_module("mlx.nn"), name.removeprefix("nn."))
        return super().lookup(name)

    def function(self, case: Case, operands: Sequence[Operand]) -> Callable[..., Any]:
        build, start = super().function(case, operands), self.module.async_eval

        def call(*arguments: Any) -> Any:
            # MLX computes nothing until it is told to.
            result = build(*arguments)
            start(result)
            return result

        return call

    def argument(self, operand: Operand) -> Any:
        mx, dtype = self.module, operand.stored.dtype.name
        array = mx.array(readable_values(operand.stored))
        if dtype == "bfloat16":
            array = array.astype(mx.bfloat16)
        if operand.layout is not None:
            array = mx.as_strided(array, *operand.layout)
        mx.eval(array)
        return array

    def tensor(self, result: Any) -> ts.Tensor:
        if result.dtype == self.module.bfloat16:
            result = result.astype(self.module.float32)
        return ts.asarray(np.array(result), device="cpu")

    def wait(self) -> None:
        self.module.synchronize()


PEERS: dict[str, type[Peer]] = {
    peer.name: peer
    for peer in (
        *(NumPy, Torch, CompiledTorch, FlashTorch, CudnnTorch, Int4Torch),
        *(OnnxRuntime, CuPy, Mlx, Eager, Dense),
    )
}


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line if isinstance(error, Unsupported) else f"{type(error).__name__}: {first_line}"


def open_peers(device: ts.Device, names: Sequence[str] | None) -> tuple[list[Peer], dict[str, str]]:
    """The named peers, or the usual ones; and why each other one that might run does not."""
    for name in names or ():
        if name not in PEERS and name != "all":
            raise ValueError(f"no peer is named '{name}'; there are: {', '.join(PEERS)}")
    peers: list[Peer] = []
    absent: dict[str, str] = {}
    for name, peer in PEERS.items():
        is_usual = device.kind in peer.usual_kinds
        is_named = names is not None and name in names
        is_slow = peer is CompiledTorch and device.kind in peer.kinds
        if not is_named and not ((is_usual or is_slow) and (names is None or "all" in names)):
            continue
        if device.kind not in peer.kinds:
            absent[name] = f"it does not run on {device}"
        elif missing := peer.missing_packages():
            absent[name] = f"{missing[0]} is not installed"
        elif is_slow and names is None:
            absent[name] = "it takes seconds for each case, so it runs only when asked for"
        else:
            try:
                peers.append(peer(device))
            except Exception as error:  # A broken install can raise anything.
                absent[name] = describe(error)
        if is_named and name in absent:
            raise ValueError(f"the peer {name} can't take part: {absent[name]}")
    return peers, absent
