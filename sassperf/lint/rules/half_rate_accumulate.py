"""MMAs with FP32 accumulators on a product that runs those at half rate, as GeForce parts do."""

from collections.abc import Iterator

from sassperf.core.steps import Step
from sassperf.isa.matrix import Matrix, matrix_of
from sassperf.lint.editing import edit_at, with_mnemonic
from sassperf.lint.faults import Edited, Fault, census
from sassperf.lint.regions import Region
from sassperf.machine.model import Gpu

# These have no FP16 accumulator, so the inputs have to change too.
_WIDE_RANGE = ("bf16", "tf32")


def find(region: Region) -> Iterator[Fault]:
    halved = {
        step.instruction: step.matrix
        for step in region.steps
        if step.matrix and _is_halved(step.matrix, region.gpu)
    }
    if not halved:
        return
    inputs = "use FP16 inputs, " * any(matrix.input_type in _WIDE_RANGE for matrix in halved.values())
    yield Fault(
        list(halved),
        f"{region.gpu.name} runs MMAs with FP32 accumulators ({census(halved)}) at half rate",
        f"If the range and precision allow, {inputs}accumulate in FP16, and add to FP32 sums every few steps",
        Edited(edit_at(region.iterations, region.gpu, {each.address: _in_fp16 for each in halved})),
    )


def _is_halved(matrix: Matrix, gpu: Gpu) -> bool:
    if matrix.kind != "warp" or matrix.accumulator_type != "f32":
        return False
    if matrix.input_type in _WIDE_RANGE:
        matrix = matrix._replace(input_type="f16")
    return (gpu.peak_of(matrix) or 0) < (gpu.peak_of(matrix._replace(accumulator_type="f16")) or 0)


def _in_fp16(step: Step) -> Step:
    mnemonic = step.instruction.operation.mnemonic
    step = with_mnemonic(step, mnemonic.replace(".BF16", "").replace(".TF32", "").replace(".F32", ".F16"))
    return step._replace(matrix=step.matrix and matrix_of(step.instruction.operation))
