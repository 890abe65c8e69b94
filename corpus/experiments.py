"""How each kernel of corpus/kernels is checked and launched."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from corpus.bench import BUFFER_BYTES, MEBIBYTE, Bench, integer, pointer, sizes_in
from corpus.triton_builds import TRITON_BUILDS
from sassperf.calibrate.driver import Shape
from sassperf.calibrate.measuring import power_of_two_below
from sassperf.calibrate.stopwatch import CYCLES_PER_LAUNCH, Run

L2_BYTES = 8 * MEBIBYTE
"""A working set that overflows L1 and fits easily in either half of L2."""
BARRIER_BYTES = 256
KEYS = 4096


def algorithms(bench: Bench) -> None:
    def prepare(file: str, kernel: str, shape: Shape) -> Run:
        return bench.prepare(file, kernel, shape, [pointer(bench.floats), pointer(bench.out)])

    for file in ("algorithms", "algorithms-capped"):
        for kernel in bench.kernels(file):
            for warps in (4, 8, 16):
                bench.record(file, file, kernel, "l1", prepare(file, kernel, Shape(32 * warps)))
    for kernel in bench.kernels("algorithms"):
        divisions = [(128, 2), (128, 4), (256, 2), (64, 8), (128, 8), (512, 2), (256, 8)]
        for threads, blocks in divisions if kernel.startswith("barrier") else [(256, 4)]:
            run = prepare("algorithms", kernel, Shape(threads, blocks * bench.device.sms))
            bench.record("blocks", "algorithms", kernel, "l1", run)


def streams(bench: Bench) -> None:
    sms = bench.device.sms
    launches = [("l2_one_sm", 1, warps) for warps in (4, 16, 32)]
    launches += [("l2_all_sms", sms, warps) for warps in (4, 16, 32)]
    launches += [("dram", sms, warps) for warps in (1, 4, 8, 16, 32)] + [("dram", 2 * sms, 32)]
    for kernel in bench.kernels("streams"):
        for family, blocks, warps in launches:
            stride = power_of_two_below(BUFFER_BYTES // blocks) if family == "dram" else 0
            shape = Shape(32 * warps, blocks, sizes_in(kernel).get("stages", 0) * 512 * warps)
            arguments = [
                pointer(bench.floats),
                pointer(bench.out),
                pointer(stride),
                integer((stride or L2_BYTES) - 1),
            ]
            run = bench.prepare("streams", kernel, shape, arguments)
            # One warp reads so little that a launch of the usual length would find much of it in L2.
            reading = bench.stopwatch.time(run, 4 * CYCLES_PER_LAUNCH) if warps == 1 else None
            bench.record(family, "streams", kernel, "dram" if stride else "l2", run, reading)


def _gemm_run(bench: Bench, kernel: str, blocks: int, memory: str) -> Run:
    """From L2, the blocks share one product that is twelve tiles wide. From DRAM, they share nothing."""
    size = sizes_in(kernel)
    m, n = size["m"], size["n"]
    depth, divisor, modulus = (16384, 1, blocks) if memory == "dram" else (1024, 12, 12)
    a = bench.device.tensor_map(bench.halves, blocks * m, depth, m)
    b = bench.device.tensor_map(bench.halves + BUFFER_BYTES // 2 + MEBIBYTE, blocks * n, depth, n)
    shape = Shape(128 + 128 * size["consumers"], blocks, size["stages"] * (m + n) * 128 + BARRIER_BYTES)
    arguments = [a, b, pointer(bench.out), integer(divisor), integer(modulus), integer(depth // 64 - 1)]
    return bench.prepare("specialised", kernel, shape, arguments)


def _matrix(bench: Bench, offset_bytes: int, rows: int, columns: int) -> Any:
    return bench.host_halves[offset_bytes // 2 :][: rows * columns].reshape(rows, columns).astype(np.float32)


def specialised(bench: Bench) -> None:
    sms = bench.device.sms
    launches = [("", 1, "l2"), ("_all_sms", sms, "l2"), ("_all_sms", 2 * sms, "l2"), ("_dram", sms, "dram")]
    for kernel in bench.kernels("specialised"):
        size = sizes_in(kernel)
        product = _matrix(bench, 0, size["m"], 1024) @ _matrix(bench, MEBIBYTE, size["n"], 1024).T
        bench.check(kernel, _gemm_run(bench, kernel, 1, "l2"), 64, 4 * product)
        for suffix, blocks, memory in launches:
            run = _gemm_run(bench, kernel, blocks, memory)
            bench.record(f"specialised{suffix}", "specialised", kernel, memory, run)


def _attention_run(bench: Bench, kernel: str, blocks: int) -> Run:
    size = sizes_in(kernel)
    head, keys = size["head"], size["keys"]
    q, k, v = (bench.halves + offset * MEBIBYTE for offset in (4, 0, 2))
    if "warps" in size:
        shape = Shape(32 * size["warps"], blocks, 8 * keys * head)
        return bench.prepare(
            "attention", kernel, shape, [pointer(address) for address in (q, k, v, bench.out)]
        )
    queries, describe = 64 * size["consumers"], bench.device.tensor_map
    maps = [
        describe(q, blocks * queries, head, 64),
        describe(k, KEYS, head, keys),
        describe(v, head, KEYS, head),
    ]
    shared = 2 * head * (queries + 2 * keys * size["stages"]) + BARRIER_BYTES
    return bench.prepare(
        "attention", kernel, Shape(128 + 2 * queries, blocks, shared), [*maps, pointer(bench.out)]
    )


def attention(bench: Bench) -> None:
    for kernel in bench.kernels("attention"):
        size = sizes_in(kernel)
        head = size["head"]
        if "warps" in size:
            queries, values = 16 * size["warps"], _matrix(bench, 2 * MEBIBYTE, KEYS, head)
        else:
            queries, values = 64 * size["consumers"], _matrix(bench, 2 * MEBIBYTE, head, KEYS).T
        shares = np.exp(_matrix(bench, 4 * MEBIBYTE, queries, head) @ _matrix(bench, 0, KEYS, head).T / 8)
        expected = shares / shares.sum(1, keepdims=True) @ values
        bench.check(kernel, _attention_run(bench, kernel, 1), KEYS // size["keys"], expected)
        for blocks in (1, *(count * bench.device.sms for count in (1, 2, 3))):
            bench.record("attention", "attention", kernel, "l2", _attention_run(bench, kernel, blocks))


def _gemv_expected(bench: Bench, kernel: str, rows: int, pieces: int) -> Any:
    """Indices: row, step, lane, word of the lane's 16 bytes, then the parts of that word."""
    steps = pieces // 32
    words = bench.host_halves.view(np.uint32)[: rows * pieces * 4].reshape(rows, steps, 32, 4)
    scales = _matrix(bench, MEBIBYTE, rows, pieces).reshape(rows, steps, 32)
    vector = np.tile(bench.host_halves[MEBIBYTE:][:8192], pieces // 256)
    nibbles = np.stack([words >> shift & 15 for shift in range(0, 32, 4)], -1).astype(np.float32)
    if kernel.startswith("int4_half"):
        x = vector.reshape(steps, 4, 32, 4, 2).astype(np.float32)
        dots = np.einsum("rslwhj,swljh->rsl", nibbles.reshape(*words.shape, 2, 4) - 8, x)
    elif kernel.startswith("int4"):
        x = vector.view(np.int8)[: pieces * 32].reshape(steps, 2, 32, 4, 4)
        dots = np.einsum("rslwbh,shlwb->rsl", nibbles.reshape(*words.shape, 4, 2), x)
    else:
        x = vector.view(np.int8)[: pieces * 16].reshape(steps, 32, 16)
        dots = np.einsum("rslb,slb->rsl", words.view(np.int8).astype(np.float32), x)
    return (dots * scales).sum((1, 2))


def gemv(bench: Bench) -> None:
    def prepare(kernel: str, shape: Shape, weight_bytes: int, scales: int) -> Run:
        pieces = power_of_two_below(weight_bytes // (shape.blocks * shape.threads // 32) // 16)
        buffers = (bench.halves, scales, bench.halves + 2 * MEBIBYTE, bench.out)
        return bench.prepare("gemv", kernel, shape, [*map(pointer, buffers), integer(pieces - 1)])

    sms = bench.device.sms
    launches = [("l2", 128, 1), ("l2", 256, 1), ("l2", 256, 2 * sms), ("dram", 128, sms)]
    launches += [("dram", 256, count * sms) for count in (1, 2, 4, 8)]
    for kernel in bench.kernels("gemv"):
        run = prepare(kernel, Shape(128), 4 * 1024 * 16, bench.halves + MEBIBYTE)
        bench.check(kernel, run, 32 // sizes_in(kernel)["unroll"], _gemv_expected(bench, kernel, 4, 1024))
        for memory, threads, blocks in launches:
            weight_bytes = BUFFER_BYTES // 2 if memory == "dram" else 3 * L2_BYTES // 2
            run = prepare(kernel, Shape(threads, blocks), weight_bytes, bench.halves + BUFFER_BYTES // 2)
            bench.record("gemv", "gemv", kernel, memory, run)


def triton(bench: Bench) -> None:
    few, many = 32, 160
    scratch = [pointer(bench.device.allocate(MEBIBYTE)), pointer(0)]
    for build in TRITON_BUILDS:
        shared = json.loads((bench.folder / f"{build.file}.json").read_text())["shared"]
        source = bench.floats if build.element == "fp32" else bench.halves
        # Rows a little longer than a power of two, as a padded matrix has.
        arguments = [
            pointer(source),
            pointer(source + 64 * MEBIBYTE),
            pointer(bench.out),
            integer(32768 + 128),
        ]
        run = bench.prepare(build.file, build.kernel, Shape(32 * build.warps, 1, shared), arguments)
        run = replace(run, trailing=scratch)
        reading = bench.stopwatch.time_difference(run, few, many)
        family = build.family if len(build.shape) == 3 else "triton_rows"
        bench.record(family, build.file, build.kernel, "l2", run, reading)


EXPERIMENTS = {each.__name__: each for each in (algorithms, streams, gemv, triton, attention, specialised)}
