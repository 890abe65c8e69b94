"""Triton kernels as people write them. Each takes `clocks` and a trip count last, as the CUDA kernels do."""

import triton
import triton.language as tl


@triton.jit
def now():
    return tl.inline_asm_elementwise("mov.u64 $0, %clock64;", "=l", [], tl.int64, is_pure=False, pack=1)


@triton.jit
def stamp(clocks, start):
    tl.store(clocks, start)
    tl.store(clocks + 1, now())


@triton.jit
def matmul(
    a, b, out, stride, clocks, n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, B_BY_ROWS: tl.constexpr
):
    start = now()
    rows, columns, depth = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    a += rows[:, None] * stride + depth[None, :]
    if B_BY_ROWS:
        b += depth[:, None] * N + columns[None, :]
    else:
        b += depth[:, None] + columns[None, :] * stride
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for _ in range(n):
        total = tl.dot(tl.load(a), tl.load(b), total, out_dtype=total.dtype)
        a += K
        b += K * N if B_BY_ROWS else K
    tl.store(out + rows[:, None] * N + columns[None, :], total.to(tl.float32))
    stamp(clocks, start)


@triton.jit
def matmul_dense(
    a, b, out, stride, clocks, n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, IEEE: tl.constexpr
):
    """Rows of a constant length that is a power of two."""
    start = now()
    rows, columns, depth = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    a += rows[:, None] * 32768 + depth[None, :]
    b += columns[None, :] * 32768 + depth[:, None]
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for _ in range(n):
        total = tl.dot(
            tl.load(a), tl.load(b), total, input_precision="ieee" if IEEE else None, out_dtype=total.dtype
        )
        a += K
        b += K
    tl.store(out + rows[:, None] * N + columns[None, :], total.to(tl.float32))
    stamp(clocks, start)


@triton.jit
def matmul_tma(a, b, out, stride, clocks, n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    start = now()
    a_tiles = tl.make_tensor_descriptor(a, [M, stride], [stride, 1], [M, K])
    b_tiles = tl.make_tensor_descriptor(b, [N, stride], [stride, 1], [N, K])
    total = tl.zeros((M, N), tl.float32)
    for trip in range(n):
        total = tl.dot(a_tiles.load([0, trip * K]), b_tiles.load([0, trip * K]).T, total)
    tl.store(out + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :], total)
    stamp(clocks, start)


@triton.jit
def attention(
    a, b, out, stride, clocks, n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, CAUSAL: tl.constexpr
):
    """M queries against N keys a trip, with heads of K."""
    start = now()
    rows, keys, head = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    queries = tl.load(a + rows[:, None] * K + head[None, :])
    top = tl.full((M,), -1e30, tl.float32)
    weight = tl.zeros((M,), tl.float32)
    total = tl.zeros((M, K), tl.float32)
    for trip in range(n):
        at = trip * N + keys
        scores = tl.dot(queries, tl.load(a + at[None, :] * K + head[:, None])) * 0.18
        if CAUSAL:
            scores = tl.where(at[None, :] <= rows[:, None] + stride, scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares = tl.exp2(scores - new_top[:, None])
        correction = tl.exp2(top - new_top)
        weight = weight * correction + tl.sum(shares, 1)
        values = tl.load(b + at[:, None] * K + head[None, :])
        total = tl.dot(shares.to(values.dtype), values, total * correction[:, None])
        top = new_top
    tl.store(out + rows[:, None] * K + head[None, :], total / weight[:, None])
    stamp(clocks, start)


@triton.jit
def softmax(a, b, out, stride, clocks, n, N: tl.constexpr):
    """One row a trip."""
    start = now()
    for row in tl.range(n):
        at = row * N + tl.arange(0, N)
        values = tl.load(a + at).to(tl.float32)
        shares = tl.exp(values - tl.max(values, 0))
        tl.store(out + at, shares / tl.sum(shares, 0))
    stamp(clocks, start)


@triton.jit
def layernorm(a, b, out, stride, clocks, n, N: tl.constexpr, CENTRED: tl.constexpr):
    """One row a trip; without CENTRED it is RMSNorm."""
    start = now()
    gain = tl.load(b + tl.arange(0, N)).to(tl.float32)
    for row in tl.range(n):
        at = row * N + tl.arange(0, N)
        values = tl.load(a + at).to(tl.float32)
        if CENTRED:
            values -= tl.sum(values, 0) / N
        tl.store(out + at, values * tl.rsqrt(tl.sum(values * values, 0) / N + 1e-5) * gain)
    stamp(clocks, start)


@triton.jit
def swiglu(a, b, out, stride, clocks, n, N: tl.constexpr):
    start = now()
    for row in tl.range(n):
        at = row * N + tl.arange(0, N)
        gate = tl.load(a + at).to(tl.float32)
        tl.store(out + at, gate * tl.sigmoid(gate) * tl.load(b + at).to(tl.float32))
    stamp(clocks, start)
