"""Compile corpus/kernels for the H100: `python -m corpus.build FOLDER`. Needs nvcc and Triton, but no GPU."""

import argparse
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from corpus.triton_builds import TRITON_BUILDS, compile_triton

KERNELS = Path(__file__).parent / "kernels"
CUDA_BUILDS = {
    "specialised": ["specialised.cu"],
    "attention": ["attention.cu"],
    "gemv": ["gemv.cu"],
    "streams": ["streams.cu"],
    "algorithms": ["algorithms.cu"],
    "algorithms-capped": ["algorithms.cu", "-DBLOCKS=4"],
}


def wgmma_overload(width: int, a_in_registers: bool) -> str:
    count = width // 2
    accumulators = ",".join(f"%{index}" for index in range(count))
    outputs = ", ".join(f'"+f"(c[{index}])' for index in range(count))
    inputs = [f'"r"(a[{index}])' for index in range(4)] if a_in_registers else ['"l"(a)']
    a = ",".join(f"%{count + index}" for index in range(len(inputs)))
    b = count + len(inputs)
    a_type, a, transposes = ("const unsigned*", f"{{{a}}}", "0") if a_in_registers else ("u64", a, "0, 0")
    return (
        f"INLINE void wgmma(float (&c)[{count}], {a_type} a, u64 b, int accumulate) {{\n"
        f'  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{b + 1}, 0; "\n'
        f'    "wgmma.mma_async.sync.aligned.m64n{width}k16.f32.f16.f16 "\n'
        f'    "{{{accumulators}}}, {a}, %{b}, p, 1, 1, {transposes}; }}"\n'
        f'    : {outputs} : {", ".join(inputs)}, "l"(b), "r"(accumulate));\n}}\n'
    )


def write_wgmma_header(folder: Path) -> None:
    overloads = [wgmma_overload(width, a) for width in (32, 64, 128, 256) for a in (False, True)]
    (folder / "wgmma.cuh").write_text("".join(overloads))


def compile_cuda(file: str, folder: Path) -> None:
    target = ["-cubin", "-std=c++17", "-gencode=arch=compute_90a,code=sm_90a", "-diag-suppress=177"]
    output = ["-I", str(folder), "-o", str(folder / f"{file}.cubin")]
    subprocess.run(["nvcc", *target, *output, *CUDA_BUILDS[file]], cwd=KERNELS, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    write_wgmma_header(folder)
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(compile_cuda, file, folder) for file in CUDA_BUILDS]
        jobs += [pool.submit(compile_triton, build, folder) for build in TRITON_BUILDS]
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main()
