"""Counts a loop's multiply-adds, and what they would cost at the product's peak rate."""

from dataclasses import dataclass

from sassperf.core import _native
from sassperf.core.products import shape_of
from sassperf.core.runs import Run
from sassperf.isa.effects import scalar_work_of
from sassperf.isa.matrix import MATRIX_OPCODES
from sassperf.isa.opcodes import opcode_table

# The field of ScalarPeaks that each type counts against.
_SCALAR_PEAKS = {"f32": "fp32", "f64": "fp64", "f16": "fp16", "bf16": "fp16", "s8": "dp4a", "s16": "dp4a"}


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """One iteration of every resident warp: its tensor work or, if it has none, its scalar multiply-adds."""

    macs: float
    cycles_at_peak: float
    kind: str | None


def count_arithmetic(run: Run, totals: _native.LoopTotals, factor: float) -> Arithmetic:
    tensor: dict[tuple[str, int | None], float] = {}
    by_type: dict[str, float] = {}
    gpu, scalar_opcodes = run.gpu, opcode_table().scalar_work.by_opcode
    for form in totals.forms:
        operation = run.kernel.instructions[form.instruction].operation
        if operation.opcode in MATRIX_OPCODES:
            if matrix := shape_of(operation, form.descriptor, form.known, run.setup.tcgen05)[0]:
                key = (f"tensor {matrix.input_type}", gpu.peak_of(matrix))
                tensor[key] = tensor.get(key, 0) + factor * form.tally.executions * matrix.macs
        elif operation.opcode in scalar_opcodes and (work := scalar_work_of(operation)):
            by_type[work.type] = by_type.get(work.type, 0) + factor * work.macs * form.lanes
    counted = tensor or {
        (f"scalar {name}", getattr(gpu.scalar_peaks, _SCALAR_PEAKS[name])): macs
        for name, macs in by_type.items()
    }
    if not counted:
        return Arithmetic(0, 0, None)
    cycles = {key: macs / key[1] if key[1] else 0 for key, macs in counted.items()}
    main_kind = max(cycles, key=cycles.__getitem__)[0]
    # The scalar types have pipes of their own that work at once, so only one has a meaningful peak.
    kept = [key for key in counted if tensor or key[0] == main_kind]
    return Arithmetic(sum(counted[key] for key in kept), sum(cycles[key] for key in kept), main_kind)
