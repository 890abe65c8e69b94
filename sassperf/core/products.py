"""The shape of a tensor-core product, and what it costs on one GPU."""

from functools import lru_cache

from sassperf.core import _native
from sassperf.core.banks import LINE_BYTES
from sassperf.core.setup import Tcgen05Shape
from sassperf.isa.instruction import Operation
from sassperf.isa.matrix import Matrix, matrix_of
from sassperf.isa.operands import Descriptor, Name, RegisterOperand
from sassperf.machine.model import Gpu

_USUAL_TCGEN05 = Tcgen05Shape(128, 256)
_ACCUMULATOR_COLUMNS = 8
"""A wgmma reads and writes its accumulators in steps of this many columns."""
_STREAM_BITS = 48
_TCGEN05_ROW_BYTES = 32
_WARP_PRODUCT = _native.Product()


def shape_of(
    operation: Operation, descriptor: int, known: bool, given: Tcgen05Shape | None
) -> tuple[Matrix | None, bool]:
    """`descriptor` is -1 where there is none. Also says whether the shape is a guess."""
    matrix = matrix_of(operation, None if descriptor < 0 else descriptor)
    if descriptor < 0 or (matrix and known):
        return matrix, False
    if given or not matrix:
        usual = _USUAL_TCGEN05._replace(m=256) if "2CTA" in operation.modifiers else _USUAL_TCGEN05
        candidates = (matrix_of(operation, each) for each in (given or usual).descriptors())
        matrix = next(filter(None, candidates), None)
    return matrix, not given


def product_of(operation: Operation, matrix: Matrix, gpu: Gpu) -> _native.Product:
    return _WARP_PRODUCT if matrix.kind == "warp" else _asynchronous(operation, matrix, gpu)


@lru_cache(maxsize=1 << 10)
def _asynchronous(operation: Operation, matrix: Matrix, gpu: Gpu) -> _native.Product:
    constants, product = gpu.constants, _native.Product()
    product.asynchronous = True
    product.by_warpgroup = matrix.kind == "warpgroup"
    product.paired = matrix.paired
    cores = constants.schedulers if product.by_warpgroup else 1
    product.counted = -(-matrix.macs * cores // (gpu.peak_of(matrix) or max(gpu.peaks.values())))
    product.wavefronts = matrix.shared_bytes * cores // LINE_BYTES
    interval = max(product.counted, product.wavefronts)
    if not product.by_warpgroup:
        # Fewer rows leave tensor cores idle, and save time only where a pair of blocks splits the columns.
        arithmetic = max(product.counted, matrix.n // (4 if matrix.paired and matrix.m <= 128 else 2))
        product.interval = max(interval, arithmetic)
        timing = gpu.timing_of(operation)
        # The arithmetic starts once A has been read.
        a_is_shared = any(isinstance(a, Descriptor) and a.kind == "gdesc" for a in operation.operands[:1])
        rows = matrix.m // (2 if matrix.paired else 1)
        alone = max(product.interval, arithmetic + a_is_shared * rows * _TCGEN05_ROW_BYTES // LINE_BYTES)
        product.latency = alone + (timing.latency if timing else 0)
        return product
    a_in_registers = any(isinstance(operand, RegisterOperand) for operand in operation.operands[1:2])
    product.interval = max(interval, constants.wgmma_least_interval)
    product.latency = product.counted + (
        constants.wgmma_latency if a_in_registers else constants.wgmma_shared_latency
    )
    product.commits = Name("gsb0") in operation.operands
    period = max(1, min(_STREAM_BITS // 2, product.interval * _ACCUMULATOR_COLUMNS // matrix.n))
    each_step = 0b1 if matrix.accumulator_type == "f16" else 0b11
    product.stream_period = period
    for cycle in range(0, _STREAM_BITS, period):
        product.stream |= each_step << cycle
    return product
