"""Stand-ins for tensors, and the memory of real ones."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import triton.language as tl
from triton._utils import canonicalize_dtype

from sassperf.errors import UsageError
from sassperf.isa import launch


class Buffer:
    """A contiguous tensor without contents: `Buffer("bf16", 4096 * 4096)` or `Buffer("bf16", (4096, 4096))`.

    The type is Triton's or PyTorch's, or the name of either. It has the methods of a tensor that grids,
    hooks and `TensorDescriptor.from_tensor` commonly call.
    """

    def __init__(self, dtype: Any, count: int | Sequence[int]) -> None:
        try:
            self.dtype = tl.str_to_ty(canonicalize_dtype(dtype), None)
        except KeyError:
            raise UsageError(f"Buffer: {dtype!r} is no type; write it like 'bf16', 'fp32' or 'i32'") from None
        self.shape = tuple(count) if isinstance(count, Sequence) else (count,)
        if not all(isinstance(size, int) and size >= 0 for size in self.shape):
            raise UsageError(f"Buffer: the count must be a whole number or a shape, not {count!r}")

    def __repr__(self) -> str:
        return f"Buffer({str(self.dtype)!r}, {self.shape})"

    def data_ptr(self) -> int:
        return 0

    def element_size(self) -> int:
        return max(int(self.dtype.primitive_bitwidth) // 8, 1)

    def numel(self) -> int:
        return math.prod(self.shape)

    def size(self, axis: int | None = None) -> Any:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(math.prod(self.shape[index + 1 :]) for index in range(len(self.shape)))
        return strides if axis is None else strides[axis]

    def zero_(self) -> Self:
        """For the hook of a configuration that adds to its output. There is nothing to clear."""
        return self


class Array(Buffer):
    """A NumPy array, which Triton does not take for a tensor."""

    def __init__(self, array: Any) -> None:
        super().__init__(array.dtype.name, array.shape)
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            raise UsageError(f"an array's strides must be whole elements from 0, not {array.strides} bytes")
        self.array = array

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(each // self.array.itemsize for each in self.array.strides)
        return strides if axis is None else strides[axis]


def with_arrays_wrapped(value: Any, wrapped: dict[int, Array]) -> Any:
    """`wrapped` makes an array that is passed twice the same memory."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(with_arrays_wrapped(each, wrapped) for each in value)
    is_array = hasattr(value, "__array_interface__") and not hasattr(value, "data_ptr") and value.ndim
    return wrapped.setdefault(id(value), Array(value)) if is_array else value


def readable_tensors(value: Any) -> Iterator[Any]:
    """Those in an argument that have contents. PyTorch's meta and fake tensors have none."""
    if isinstance(value, tuple):
        for each in value:
            yield from readable_tensors(each)
    elif isinstance(value, Array) or (
        hasattr(value, "untyped_storage") and value.untyped_storage().device.type != "meta"
    ):
        yield value


def memory_of(tensor: Any) -> launch.Buffer:
    """From its first element to its last, as a kernel finds them by its strides."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    if not isinstance(tensor, Array):
        return launch.Buffer(tensor.detach().as_strided((length,), (1,)))
    from numpy.lib.stride_tricks import as_strided

    return launch.Buffer(as_strided(tensor.array, (length,), (tensor.array.itemsize,)))
