"""Integer code is evaluated as the hardware does it: an address shows each thread's value."""

import pytest
from flow_listings import lanes_in_shared_memory, looped, trace

from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import ReadOptions
from sassperf.readers.tools import find_tools

THREADS = 64
WORD = 0xFFFFFFFF
A = [thread * 0x9E3779B9 & WORD for thread in range(THREADS)]
B = [thread * 0x85EBCA6B + 0x7FFFFFF0 & WORD for thread in range(THREADS)]
OPERANDS = "IMAD R4, R0, -0x61c88647, RZ; MOV R5, 0x7ffffff0; IMAD R5, R0, -0x7a143595, R5"


def signed(word):
    return word - (word >> 31 << 32)


def addresses(code):
    """A shared address has 24 bits, so one store shows the lower half of a word and the next its upper."""
    stores = lanes_in_shared_memory(code, THREADS).values()
    lower, upper = ([address for warp in store[:2] for address in warp.addresses] for store in stores)
    return [high << 16 | low & 0xFFFF for low, high in zip(lower, upper, strict=True)]


def values(text):
    return addresses(
        looped("STS.U8 [R2], RZ; STS.U8 [R3], RZ", f"{OPERANDS}; {text}; SHF.R.U32.HI R3, RZ, 0x10, R2")
    )


ARITHMETIC = {
    "IADD3 R2, R4, -R5, 0x7": lambda a, b: a - b + 7,
    "IADD3 RZ, P0, P1, R4, R5, R5; IADD3.X R2, RZ, RZ, RZ, P0, P1": lambda a, b: a + 2 * b >> 32,
    "IADD3 RZ, P0, R5, -R4, RZ; IMAD.X R2, RZ, RZ, ~RZ, P0": lambda a, b: b - a >> 32,
    "IMAD.HI R2, R4, R5, RZ": lambda a, b: signed(a) * signed(b) >> 32,
    "IMAD.WIDE.U32 R6, R4, 0x3, R4; MOV R2, R7": lambda a, b: (4 * a >> 32) + b,
    "LEA.HI.X R2, R4, RZ, R5, 0x4, !PT": lambda a, b: b << 4 | a >> 28,
    "LEA.HI.SX32 R2, R4, R5, 0x1e": lambda a, b: (signed(a) >> 2) + b,
    "SHF.R.S32.HI R2, RZ, 0x3, R4": lambda a, b: signed(a) >> 3,
    "SHF.L.W.U32.HI R2, R4, R5, R4": lambda a, b: (a << 32 | a) << b % 32 >> 32,
    "SHF.L.U32 R2, R4, 0x20, RZ": lambda a, b: 0,
    "LOP3.LUT R2, R4, 0x70, R5, 0x78, !PT": lambda a, b: a ^ 0x70 & b,
    "PRMT R2, R4, 0x5180, R5": lambda a, b: (
        a & 0xFF | (a >> 7 & 1) * 0xFF00 | (a & 0xFF00) << 8 | b >> 8 << 24
    ),
    "VIMNMX R2, R4, R5, PT": lambda a, b: min(signed(a), signed(b)),
    "VIADDMNMX.U32 R2, R4, 0x1, R5, !PT": lambda a, b: max(a + 1, b),
    "SGXT R2, R4, 0x8": lambda a, b: signed(a << 24 & WORD) >> 24,
    "FLO.U32 R2, R4": lambda a, b: a.bit_length() - 1,
    "ISETP.GE.AND P0, PT, R4, R5, PT; SEL R2, R4, 0x1, !P0": lambda a, b: a if signed(a) < signed(b) else 1,
    "ISETP.LT.U32.AND P0, PT, R4, R5, PT; MOV R2, RZ; @P0 MOV R2, R5": lambda a, b: b * (a < b),
    "R2P PR, R4, 0x7; P2R R2, PR, RZ, 0x6": lambda a, b: a & 6,
    "HFMA2.MMA R2, -RZ, RZ, 0, 2.384185791015625e-07": lambda a, b: 4,
    """I2F.U32.RP R6, R5; MUFU.RCP R6, R6; IADD3 R6, R6, 0xffffffe, RZ; F2I.FTZ.U32.TRUNC.NTZ R7, R6
    MOV R6, RZ; IMAD.MOV R8, RZ, RZ, -R7; IMAD R8, R8, R5, RZ; IMAD.HI.U32 R7, R7, R8, R6
    IMAD.HI.U32 R7, R7, R4, RZ; IMAD.MOV R7, RZ, RZ, -R7; IMAD R2, R5, R7, R4
    ISETP.GE.U32.AND P0, PT, R2, R5, PT; @P0 IADD3 R2, -R5, R2, RZ
    ISETP.GE.U32.AND P0, PT, R2, R5, PT; @P0 IADD3 R2, -R5, R2, RZ""": lambda a, b: a % b,
}
BETWEEN_LANES = {
    "SHFL.BFLY PT, R2, R4, 0x5, 0x1f": lambda t: A[t ^ 5],
    "SHFL.UP PT, R2, R4, 0x2, RZ": lambda t: A[t - 2 if t % 32 >= 2 else t],
    "SHFL.DOWN PT, R2, R4, 0x1, 0x181f": lambda t: A[t + 1 if t % 8 < 7 else t],
    "SHFL.IDX PT, R2, R4, 0x3, 0x1f": lambda t: A[t // 32 * 32 + 3],
    "R2UR UR4, R5; MOV R2, UR4": lambda t: B[t // 32 * 32],
    "ISETP.LT.AND P0, PT, R0, 0x23, PT; VOTE.ANY R2, PT, P0": lambda t: WORD if t < 32 else 7,
    "ISETP.LT.AND P0, PT, R0, 0x23, PT; VOTE.ALL P1, P0; SEL R2, RZ, 0x1, P1": lambda t: t // 32,
    "REDUX.MAX UR4, R0; MOV R2, UR4": lambda t: t | 31,
    "S2R R2, SR_LTMASK": lambda t: (1 << t % 32) - 1,
}
COMPILED = {
    "a / (b | 1)": lambda a, b: a // (b | 1),
    "(int)a % 13": lambda a, b: abs(signed(a)) % 13 * (-1 if a >> 31 else 1),
    "(Wide(a) << 32 | b) / (Wide(a & 7) << 32 | b | 1)": lambda a, b: (
        (a << 32 | b) // ((a & 7) << 32 | b | 1)
    ),
    "(Wide(b) << 32 | a) - 16 * Wide((int)b) >> 32": lambda a, b: (b << 32 | a) - 16 * signed(b) >> 32,
    "(Wide(a) << 32 | b) >> (a & 63)": lambda a, b: (a << 32 | b) >> (a & 63),
    "(Wide(a & 1) << 32 | b) < (Wide(b & 1) << 32 | a)": lambda a, b: (a & 1, b) < (b & 1, a),
}


@pytest.mark.parametrize("text", ARITHMETIC)
def test_arithmetic(text):
    assert values(text) == [ARITHMETIC[text](a, b) & WORD for a, b in zip(A, B, strict=True)]


@pytest.mark.parametrize("text", BETWEEN_LANES)
def test_between_lanes(text):
    assert values(text) == [BETWEEN_LANES[text](thread) for thread in range(THREADS)]


@pytest.mark.parametrize(
    "text", ["NEWOP R2, R4", "IMAD R2, R4", "LOP3.LUT R2, R4, R5, R4, R5, !PT", "SHF.L R2"]
)
def test_what_has_no_rule_becomes_data(text):
    code = looped("STS.U8 [R2], RZ", f"{OPERANDS}; {text}")
    (guess,) = trace(code, 128).assumptions
    assert guess.code == "data-dependent-address"


@pytest.mark.skipif(not (find_tools("nvcc") and find_tools("nvdisasm")), reason="needs nvcc and nvdisasm")
@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_what_the_compiler_emits(arch, tmp_path):
    source = "using Wide = unsigned long long;\n" + "".join(
        f"""extern "C" __global__ void k{number}(int trips) {{
          unsigned a = threadIdx.x * 0x9e3779b9u, b = threadIdx.x * 0x85ebca6bu + 0x7ffffff0u;
          unsigned value = {expression};
          #pragma unroll 1
          for (int i = 0; i < trips; ++i) {{
            asm volatile("st.volatile.shared.u8 [%0], %1;" :: "r"(value), "r"(i));
            asm volatile("st.volatile.shared.u8 [%0], %1;" :: "r"(value >> 16), "r"(i));
          }}
        }}\n"""
        for number, expression in enumerate(COMPILED)
    )
    (tmp_path / "values.cu").write_text(source)
    kernels = {code.name: code for code in read_inputs([tmp_path / "values.cu"], ReadOptions(archs=(arch,)))}
    for number, (expression, function) in enumerate(COMPILED.items()):
        expected = [function(a, b) & WORD for a, b in zip(A, B, strict=True)]
        assert addresses(kernels[f"k{number}"]) == expected, expression
