"""Ranks a Triton matmul's autotuning configurations by predicted multiply-adds per cycle, with no GPU.

    pip install triton
    python examples/rank_triton_configs.py

The figure is the main loop's rate on one SM. It leaves out the prologue, the epilogue and a grid that does
not fill the GPU, so use it to choose which configurations to time.
"""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import sassperf

H100 = GPUTarget("cuda", 90, 32)
CONFIGS = [
    triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in [
        (32, 32, 32, 4, 2),
        (64, 64, 32, 4, 3),
        (128, 128, 64, 4, 1),
        (128, 128, 64, 4, 3),
        (128, 256, 64, 8, 3),
    ]
]


@triton.jit
def matmul(a, b, c, width, depth, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    steps = tl.arange(0, TILE_K)
    left = a + rows[:, None] * depth + steps[None, :]
    right = b + steps[:, None] * width + columns[None, :]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for _ in range(0, depth, TILE_K):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += TILE_K
        right += TILE_K * width
    tl.store(c + rows[:, None] * width + columns[None, :], total.to(tl.float16))


def compile_for_h100(config):
    """With a GPU at hand, `matmul.warmup(*arguments, grid=(1,), **config.all_kwargs())` does the same."""
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "width": "i32", "depth": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    signature |= dict.fromkeys(config.kwargs, "constexpr")
    source = triton.compiler.ASTSource(matmul, signature, config.kwargs, aligned)
    return triton.compile(source, H100, {"num_warps": config.num_warps, "num_stages": config.num_stages})


def main():
    options = sassperf.Options(gpu="h100-sxm")
    ranked = [
        (sassperf.estimate(compile_for_h100(each), options).kernels[0].loops[0], each) for each in CONFIGS
    ]
    ranked.sort(key=lambda pair: -pair[0].macs_per_cycle)
    print(f"{'tile':12}{'warps':>6}{'stages':>8}{'MACs/cycle':>12}{'of peak':>9}  bound by")
    for loop, config in ranked:
        tile = "x".join(map(str, config.kwargs.values()))
        rate = f"{loop.macs_per_cycle:12.0f}{loop.peak_share:9.0%}"
        print(f"{tile:12}{config.num_warps:6}{config.num_stages:8}{rate}  {loop.bottleneck}")


if __name__ == "__main__":
    main()
