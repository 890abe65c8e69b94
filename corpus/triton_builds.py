"""The Triton configurations of the corpus, compiled ahead of time so that no GPU is needed to build them."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TritonBuild:
    kernel: str
    element: str
    shape: tuple[int, ...]
    """M, N and K; or N alone."""
    warps: int
    stages: int
    switch: str = ""
    """The name of the kernel's compile-time switch, if it is on."""
    family: str = "triton_more"

    @property
    def file(self) -> str:
        shape = "x".join(map(str, self.shape))
        parts = [
            self.kernel,
            self.switch.lower(),
            self.element,
            shape,
            f"warps{self.warps}",
            f"stages{self.stages}",
        ]
        return "_".join(["triton", *filter(None, parts)])


def _sweep() -> list[TritonBuild]:
    """Configurations drawn at random from those that an autotuner tries."""
    rows = csv.DictReader((Path(__file__).parent / "kernels/triton_sweep.csv").read_text().splitlines())
    return [
        TritonBuild(
            row["kernel"],
            row["element"],
            tuple(map(int, row["shape"].split("x"))),
            int(row["warps"]),
            int(row["stages"]),
            row["switch"],
            row["family"],
        )
        for row in rows
    ]


TRITON_BUILDS = (
    TritonBuild("matmul", "fp16", (128, 128, 32), 4, 4, "B_BY_ROWS"),
    TritonBuild("matmul", "bf16", (256, 128, 64), 8, 3),
    TritonBuild("matmul", "fp16", (64, 128, 64), 4, 3, "B_BY_ROWS"),
    TritonBuild("matmul", "bf16", (64, 256, 32), 4, 4, "B_BY_ROWS"),
    TritonBuild("matmul", "fp16", (128, 64, 64), 4, 2),
    TritonBuild("matmul", "fp16", (128, 128, 128), 8, 3),
    TritonBuild("matmul", "fp16", (64, 64, 32), 4, 1, "B_BY_ROWS"),
    TritonBuild("matmul", "fp16", (16, 128, 128), 4, 3),
    TritonBuild("matmul", "fp16", (32, 32, 64), 2, 5, "B_BY_ROWS"),
    TritonBuild("matmul", "fp8e4nv", (128, 128, 128), 8, 4),
    TritonBuild("matmul", "i8", (128, 128, 64), 4, 4),
    TritonBuild("matmul", "i8", (64, 128, 64), 4, 3, "B_BY_ROWS"),
    TritonBuild("matmul", "fp32", (128, 64, 32), 4, 3),
    TritonBuild("matmul", "fp32", (64, 64, 32), 4, 3, "B_BY_ROWS"),
    TritonBuild("matmul_tma", "fp16", (64, 64, 64), 4, 4),
    TritonBuild("matmul_tma", "fp16", (128, 128, 64), 8, 2),
    TritonBuild("matmul_tma", "fp8e4nv", (128, 256, 128), 8, 3),
    TritonBuild("attention", "fp16", (64, 64, 64), 4, 2),
    TritonBuild("attention", "bf16", (128, 64, 128), 8, 3),
    TritonBuild("attention", "fp16", (128, 128, 64), 8, 3),
    TritonBuild("attention", "fp16", (128, 32, 64), 4, 4),
    TritonBuild("attention", "fp16", (64, 128, 64), 4, 1),
    TritonBuild("attention", "bf16", (128, 64, 64), 8, 3, "CAUSAL"),
    TritonBuild("attention", "fp16", (16, 64, 128), 4, 2),
    TritonBuild("softmax", "fp32", (1024,), 4, 1),
    TritonBuild("softmax", "fp16", (4096,), 8, 1),
    TritonBuild("layernorm", "fp16", (2048,), 4, 1, "CENTRED"),
    TritonBuild("layernorm", "bf16", (4096,), 8, 1),
    TritonBuild("swiglu", "bf16", (2048,), 4, 1),
    *_sweep(),
)


def compile_triton(build: TritonBuild, folder: Path) -> None:
    """Write the cubin, and the launch's needs beside it."""
    import triton
    from triton.backends.compiler import GPUTarget

    from corpus.kernels import triton_kernels

    function = getattr(triton_kernels, build.kernel)
    pointer = f"*{build.element}"
    signature = {"a": pointer, "b": pointer, "out": "*fp32", "stride": "i32", "clocks": "*i64", "n": "i32"}
    sizes = dict(zip("MNK" if len(build.shape) == 3 else "N", build.shape, strict=True))
    constants = {name: sizes.get(name, name == build.switch) for name in function.arg_names[len(signature) :]}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(5)}
    source = triton.compiler.ASTSource(
        function, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
    options = {"num_warps": build.warps, "num_stages": build.stages}
    # Line information would put this machine's paths into the cubin.
    triton.knobs.compilation.disable_line_info = True
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    (folder / f"{build.file}.cubin").write_bytes(compiled.asm["cubin"])
    (folder / f"{build.file}.json").write_text(json.dumps({"shared": compiled.metadata.shared}))
