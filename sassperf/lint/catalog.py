"""The rules by name. Each has a module in rules/, which is imported only when the rule runs.

SARIF's rule texts are made from this table, and so is docs/lint.md by `python -m samples.lint.reference`.
A new rule also needs a `find(region)` that yields each `Fault`, a sample with a clean twin in samples/lint,
and three timed cases in corpus/advice.
"""

from typing import Literal, NamedTuple

from sassperf.lint.findings import Severity

Scope = Literal["loops", "code", "kernel", "launch"]
"""What a rule looks at: each loop, also the code outside loops, the kernel as a whole, or only a launch."""


class Rule(NamedTuple):
    summary: str
    description: str
    """When it fires."""
    fix: str
    simulated: str
    """What is timed to find the gain."""
    severity: Severity = "warning"
    """Of a finding that reaches the threshold."""
    always_shown: bool = False
    """It is a note even below the threshold, as it concerns the choice of instruction."""
    scope: Scope = "code"


RULES = {
    "spill": Rule(
        "Registers or arrays live in local memory",
        "LDL and STL stand for registers that did not fit, or for an array that is indexed at run time."
        " The finding says which.",
        "Allow more registers (`__launch_bounds__`, `-maxrregcount`), shrink the thread's tile, or make the"
        " indices constants.",
        "The code without those instructions, with the same warps. More registers may allow fewer.",
    ),
    "shared-bank-conflict": Rule(
        "Lanes of a warp want different words of one shared-memory bank",
        "An access takes more wavefronts than its size needs. Addresses that depend on data are left out.",
        "Use the padding or the XOR swizzle that the finding gives. Each is checked against the lanes'"
        " addresses, with offsets counted from the lowest address that the code touches in that array.",
        "The ideal number of wavefronts.",
    ),
    "register-bank-conflict": Rule(
        "An instruction reads three registers of one bank",
        "A tenth or more of the instructions read three registers of one bank, none from the reuse cache."
        " ptxas avoids this unless vector loads pin the registers.",
        "Pair other components of the vectors, or let consecutive instructions share an operand.",
        "One source of each instruction in the other bank.",
    ),
    "wgmma-serialized": Rule(
        "The tensor cores are drained between wgmmas",
        "A wait for all wgmmas in flight follows every wgmma, or comes where no result is needed, even once"
        " an iteration. The finding says so where the wait looks injected by ptxas.",
        "Issue the wgmmas back to back and leave one group in flight with `wgmma.wait_group 1`. Where the"
        ' source does so, ptxas\'s "Potential Performance Loss" message says why it waits.',
        "One batch of wgmmas, with one group left in flight where no result is needed.",
        scope="loops",
    ),
    "tcgen05-idle": Rule(
        "Blackwell's tensor cores wait for operands, for tensor memory or for their own commit",
        "The warp that issues tcgen05 products waits for a producer, for its own `commit`, for an epilogue or"
        " for a softmax; warps wait for each `tcgen05.ld`; an SM's only block makes a single tile; or blocks"
        " that could share an SM keep their permit to allocate.",
        "Add stages and a producer warp, keep two tiles' accumulators, and issue `tcgen05.ld` early.",
        "The code without that wait, or a tile's start and end hidden. No gain was timed by us.",
    ),
    "tensor-starved": Rule(
        "Conversions, permutations, special functions or moves limit a tensor loop",
        "The tensor pipe is under 90% busy beside such instructions. Those with a cheaper form give a"
        " warning: conversions on the special-function unit or one at a time, repacked loads, and moves."
        " The rest, such as attention's exponentials, give a note with an upper bound.",
        "Convert in pairs or with bit operations, store operands in the fragments' order, accumulate in"
        " place, or overlap the work with other warps' MMAs.",
        "The cheaper form; for a note, the loop without those instructions.",
        scope="loops",
    ),
    "dependency-chain": Rule(
        "Each instruction waits for the one before it",
        "Results that feed each other from one iteration to the next take 60% or more of the cycles, and"
        " little other work fills the waits. A pointer chase is such a chain.",
        "Use several accumulators, or work on several elements at once.",
        "Four independent chains, as four times the warps.",
        scope="loops",
    ),
    "exposed-latency": Rule(
        "Global loads are waited for right after they start",
        "A loop waits for global loads, or for a one-stage `cp.async`, before much of its work is issued."
        " The waits are a quarter of its time or more, and no unit is over 75% busy.",
        "Unroll and start the loads first, load one iteration ahead, or add a stage. More warps are advised"
        " only where the SM has room for them.",
        "The loop with its waits moved to its end, but no faster than the loads in flight allow.",
        scope="loops",
    ),
    "emulated-mma": Rule(
        "FP8 mma.sync is emulated with conversions and FP16 MMAs",
        "On a GPU without FP8 `mma.sync`, such as Hopper, ptxas unpacks both operands to FP16 and issues two"
        " HMMAs. Dequantising only the weights is not reported.",
        "Use wgmma or tcgen05.",
        "The same work at FP8's peak rate, without conversions or fragment loads.",
        always_shown=True,
    ),
    "legacy-mma": Rule(
        "mma.sync cannot reach this GPU's peak",
        "The code uses `mma.sync` on a GPU whose peak needs an asynchronous MMA.",
        "Use wgmma on Hopper and tcgen05 on Blackwell.",
        "The same work at the peak rate, without fragment loads.",
        "note",
        always_shown=True,
    ),
    "half-rate-accumulate": Rule(
        "This GPU accumulates in FP32 at half rate",
        "GeForce parts run MMAs with FP32 accumulators at half rate. `--gpu` decides: an RTX 3090 does, and"
        " an A40 does not.",
        "If the precision allows, accumulate in FP16 and add to FP32 sums every few steps.",
        "FP16 accumulators.",
        "note",
        always_shown=True,
    ),
    "fp64-in-fp32": Rule(
        "Floats are widened to double and back",
        "Floats are worked on as doubles, as in `x * 0.5` or `exp(x * 2.0)`. A double that is loaded, stored"
        " or summed over iterations is taken as deliberate.",
        "Write `0.5f` and `expf`.",
        "The same operations in FP32. A float function's shorter polynomial would gain more.",
    ),
    "integer-division": Rule(
        "Integers are divided by a value that is not a constant",
        "The code has `/` or `%` by a variable, also where the reciprocal is computed before the loop.",
        "Make the divisor a constant, pass a multiplier and a shift from the host, or step the quotient.",
        "One multiplication and a shift.",
    ),
    "generic-address": Rule(
        "Shared memory is reached through a generic pointer",
        "LD or ST reaches, or may reach, shared memory. It needs a 64-bit address, and a wide generic load"
        " can take more wavefronts. A generic pointer to global memory costs nothing and is not reported.",
        "Index the `__shared__` array itself, align it by adding an offset, inline the function, or add"
        " `__builtin_assume(__isShared(p))`.",
        "LDS or STS with 32-bit addresses.",
    ),
    "narrow-access": Rule(
        "Several narrow loads or stores could be one wide one",
        "A thread accesses aligned, neighbouring elements one by one, or makes four or more accesses of one"
        " or two bytes. Stencils, and shared rows whose padding breaks the alignment, are left out.",
        "Use `float4`, `int4` or `ldmatrix`.",
        "Accesses of up to 16 bytes.",
    ),
    "loop-invariant": Rule(
        "A special register or a shuffle is read again in every iteration",
        "S2R, S2UR or SHFL gives the same value every time. Before a barrier, one warp's delay holds up the"
        " whole block.",
        "Compute the value before the loop. ptxas itself reads special registers again to save a register.",
        "The loop without those instructions.",
        scope="loops",
    ),
    "instruction-cache": Rule(
        "The loop is larger than the instruction cache",
        "An iteration runs through more code than the SM's instruction cache holds.",
        "Unroll less, or keep large functions `__noinline__`.",
        "The same instructions in a loop that fits.",
        scope="loops",
    ),
    "uncoalesced-access": Rule(
        "A warp's lanes touch global memory far apart",
        "An access takes four or more sectors and uses half of their bytes or less. The finding gives that"
        " share and the stride. Addresses that depend on data, or on unknown parameters, are left out.",
        "Let neighbouring lanes take neighbouring elements: swap the indices, give a row to a warp, store a"
        " structure of arrays, or pass the data through shared memory.",
        "The same bytes with the lanes side by side; where a thin grid walks rows, also in more blocks.",
    ),
    "atomic-retry": Rule(
        "A compare-and-swap loop does the work of one atomic",
        "A loop retries a compare-and-swap with a value that it computes from the old one. It is a warning"
        " where the hardware has an atomic for that operation, and else a note.",
        "Use `atomicAdd`, `atomicMax` and the like, or combine a warp's values first.",
        "One atomic that nothing waits for, against a loop whose first try succeeds. Contention costs more.",
        always_shown=True,
        scope="kernel",
    ),
    "partial-wave": Rule(
        "The grid leaves SMs idle",
        "The grid has too few blocks for the GPU, or its last wave is partly empty.",
        "Cut registers or shared memory, or divide the work into more blocks or into whole waves.",
        "The launch with more blocks on an SM, or the same work in a grid that fills the GPU.",
        scope="launch",
    ),
    "small-blocks": Rule(
        "Blocks are too small to fill the SMs",
        "Blocks of under 256 threads are limited by the rate at which the GPU starts blocks, or by"
        " the number that an SM holds. The kernel has to do the same work in larger blocks.",
        "Launch fewer blocks of 256 threads, or give each thread several elements.",
        "The launch with the same threads in larger blocks.",
        scope="launch",
    ),
    "low-reuse": Rule(
        "Each multiply-add loads its own operands",
        "A loop loads both factors of each multiply-add, and the same data eight or more times over, as a"
        " matrix product with one output for each thread does. It needs a launch.",
        "Let each thread compute a tile of outputs, so that a loaded value is used several times.",
        "An eighth of the loads, as a tile of 4 x 4 needs with vectors.",
        scope="loops",
    ),
    "scalar-matmul": Rule(
        "A 16-bit matrix product runs on the FMA pipes",
        "A loop multiplies FP16 or BF16 values without MMAs, with 32 or more operations for each byte."
        " It needs a launch.",
        "Use the tensor cores.",
        "A quarter of the loop's instructions. A tuned product gains more.",
        "note",
        always_shown=True,
        scope="loops",
    ),
    "atomic-contention": Rule(
        "Many threads' atomics meet on few words",
        "Atomics take turns at one place in L2, or four or more lanes meet on a word of shared memory.",
        "Combine values in the warp and the block first, or give each block a copy in shared memory.",
        "One turn for each block, or in shared memory for each warp.",
        scope="launch",
    ),
    "aliased-store": Rule(
        "A store that may alias holds up loads",
        "A sum goes through memory, or loads are repeated or wait for each other behind a store. Code with"
        " barriers or fences, and volatile accesses, are left out.",
        "Declare the pointers `__restrict__`, or keep the values in local variables.",
        "The code without the repeated accesses, and with eight registers' worth of loads in flight.",
    ),
    "divergence": Rule(
        "A warp runs several sides of a branch",
        "The lanes part at a branch, and two or more sides have code of their own.",
        "Choose the side by the warp and not by the lane, or sort the work.",
        "Each side in as few warps as its lanes would fill.",
        scope="kernel",
    ),
    "serial-section": Rule(
        "One thread works while its block waits",
        "A single lane runs 80 instructions or more. One that starts copies or waits for a flag is left out.",
        "Share the work among the threads, and combine their results by shuffles.",
        "A 32nd of those instructions, and 40 more to combine the results.",
        scope="launch",
    ),
    "constant-divergence": Rule(
        "Lanes read different addresses of constant memory",
        "A constant load is replayed for each different address. Indices that are data count as random.",
        "Put the table in shared or global memory.",
        "Loads from shared memory.",
        scope="kernel",
    ),
    "slow-math": Rule(
        "A precise float function has a cheap form",
        "The code has precise `powf`, `sinf`, `cosf`, `logf`, `log2f`, `tanhf`, `sqrtf` or division.",
        "If the precision allows, multiply for a small power, and use the intrinsics or `--use_fast_math`.",
        "As many instructions as the intrinsic has.",
    ),
    "needless-fence": Rule(
        "Fences or ordered atomics take much of the time",
        "The code runs MEMBAR, as `__threadfence` and ordered atomics do. In a kernel that"
        " waits for flags, it is a note.",
        "Use relaxed atomics, and fence once in one thread.",
        "The code without the fences.",
        scope="kernel",
    ),
    "misaligned-access": Rule(
        "A warp's access straddles lines",
        "Lanes lie side by side but reach into one more line than they need. A stencil's neighbours are left"
        " out.",
        "Pad headers and pitches to multiples of 128 bytes.",
        "The same accesses from the start of a line.",
        scope="launch",
    ),
    "repeated-read": Rule(
        "The same bytes come from DRAM several times",
        "DRAM is busy for half of the time, and delivers each byte 1.4 times or more. Random gathers are left"
        " out.",
        "Keep a row on the SM between passes, or let blocks that share data run together.",
        "The same loads, with each byte from DRAM once.",
        scope="launch",
    ),
}
