"""The harness's buffers as tensors, and the memory that PyTorch keeps for itself."""

import contextlib
import ctypes
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

Json = dict[str, Any]

PACKED = {
    "int4": torch.uint8,
    "uint4": torch.uint8,
    "float4_e2m1fn_x2": getattr(torch, "float4_e2m1fn_x2", torch.uint8),
}


@dataclass
class DeviceBytes:
    address: int
    count: int

    @property
    def __cuda_array_interface__(self) -> Json:
        return {"shape": (self.count,), "typestr": "|u1", "data": (self.address, False), "version": 2}


def bytes_at(address: int, count: int, device: torch.device) -> torch.Tensor:
    if device.type == "cuda":
        return torch.as_tensor(DeviceBytes(address, count), device=device)
    return torch.frombuffer((ctypes.c_uint8 * count).from_address(address), dtype=torch.uint8)


def tensor_at(
    address: int, dtype: torch.dtype, extents: list[int], strides: list[int], device: torch.device
) -> torch.Tensor:
    """It owns nothing, and is no view: torch.compile would treat one differently."""
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(extents, strides, strict=True))
    storage = bytes_at(address, span * dtype.itemsize, device).untyped_storage()
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, extents, strides)


def unowned(tensor: torch.Tensor) -> torch.Tensor:
    return tensor_at(
        tensor.data_ptr(), tensor.dtype, list(tensor.shape), list(tensor.stride()), tensor.device
    )


def in_mode_of(model: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, as an inference tensor exactly if `model` is one."""
    with torch.inference_mode(model.is_inference()):
        alias = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return alias.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())


def span_of(tensor: torch.Tensor) -> int:
    """In elements, from its first to its last."""
    return 1 + sum(
        (extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )


def duplicate(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, whatever they are."""
    memory = tensor.detach().as_strided((span_of(tensor),), (1,)).clone()
    twin = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return twin.set_(memory.untyped_storage(), 0, tensor.shape, tensor.stride())


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    if first.is_meta:
        return True
    words = {1: torch.uint8, 2: torch.int16, 4: torch.int32}.get(first.itemsize, torch.int64)
    first, second = (
        torch.view_as_real(one) if one.is_complex() else one.view(words) for one in (first, second)
    )
    return bool(torch.equal(first, second.to(first.device)))


@contextlib.contextmanager
def values_restored(tensors: Iterable[torch.Tensor]) -> Iterator[None]:
    saved = [(tensor, duplicate(tensor)) for tensor in tensors]
    try:
        yield
    finally:
        for tensor, values in saved:
            if not same_bits(tensor, values):
                in_mode_of(values, tensor).copy_(values)


def wrap(described: Json, device: torch.device) -> torch.Tensor:
    """Packed elements come two to a byte, with the last extent halved."""
    name, extents, strides = described["dtype"], described["extents"], described["strides"]
    if name not in PACKED:
        return tensor_at(described["data"], getattr(torch, name), extents, strides, device)
    byte_strides = [*(stride // 2 for stride in strides[:-1]), 1]
    return tensor_at(described["data"], PACKED[name], [*extents[:-1], extents[-1] // 2], byte_strides, device)


def wrap_all(call: Json, part: str, device: torch.device) -> dict[str, torch.Tensor]:
    return {one["name"]: wrap(one, device) for one in call["tensors"] if one["part"] == part}


def poison_free_memory(byte: int, device: torch.device, only_stream: int | None) -> None:
    """So that torch.empty cannot come up with an earlier result.

    In a caller's process it keeps to kbench's stream: the free blocks of a CUDA graph's pool are in use.
    """
    if device.type == "cpu":
        perturb_new_allocations(byte)
        return
    # A launch that a capture refused leaves its error for PyTorch's next one. A real fault comes again.
    with contextlib.suppress(RuntimeError):
        torch.ones(1, device=device)
    for segment in torch.cuda.memory_snapshot():
        if segment["device"] != device.index or only_stream not in (None, segment["stream"]):
            continue
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                bytes_at(address, block["size"], device).fill_(byte)
            address += block["size"]


def perturb_new_allocations(byte: int | None) -> None:
    """Makes malloc fill what it gives out with `byte`, or stop doing so."""
    m_perturb = -6
    ctypes.CDLL(None).mallopt(m_perturb, 0 if byte is None else 0x100 | byte ^ 0xFF)


def release_cached(device: torch.device) -> None:
    """The harness allocates beside PyTorch, and cannot take from its cache."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
