"""The instructions that experiments are made of. Those that read RZ leave the register ports free."""

from corpus.rules.loops import GLOBAL_STRIDES, NEVER, SHARED_STRIDES, Line, line

_SHARED, _GLOBAL = SHARED_STRIDES, GLOBAL_STRIDES
FORMS = {
    "NOP": "NOP",
    "FFMA": "FFMA {}, RZ, RZ, RZ",
    "IMAD": "IMAD {}, R18, R19, RZ",
    "IMAD.WIDE": "IMAD.WIDE.U32 {}, RZ, RZ, RZ",
    "LOP3": "LOP3.LUT {}, RZ, RZ, RZ, 0xc0, !PT",
    "HFMA2": "HFMA2 {}, RZ, RZ, RZ",
    "HFMA2.MMA": "HFMA2.MMA {}, RZ, RZ, RZ",
    "DADD": "DADD {}, RZ, RZ",
    "F2FP": "F2FP.F16.F32.PACK_AB {}, RZ, RZ",
    "IDP": "IDP.4A.S8.S8 {}, RZ, RZ, RZ",
    "VIADD": "VIADD {}, RZ, 0x1",
    "HMMA": "HMMA.16816.F32 {}, RZ, RZ, RZ",
    "HMMA.1688": "HMMA.1688.F32 {}, RZ, RZ, RZ",
    "IMMA": "IMMA.16832.S8.S8 {}, RZ.ROW, RZ.COL, RZ",
    "MUFU": "MUFU.EX2 {}, R18",
    "SHFL": "SHFL.BFLY PT, {}, R18, 0x1, 0x1f",
    "LDS": f"LDS {{}}, [{_SHARED[4]}]",
    "LDS 2-way": f"LDS {{}}, [{_SHARED[8]}]",
    "LDS 4-way": f"LDS {{}}, [{_SHARED[16]}]",
    "LDS 32-way": f"LDS {{}}, [{_SHARED[128]}]",
    "LDS.64": f"LDS.64 {{}}, [{_SHARED[8]}]",
    "LDS.128": f"LDS.128 {{}}, [{_SHARED[16]}]",
    "LDS off": f"{NEVER} LDS.128 {{}}, [{_SHARED[16]}]",
    "LDSM.4": f"LDSM.16.M88.4 {{}}, [{_SHARED[16]}]",
    "STS": f"STS [{_SHARED[4]}], R19",
    "STS.128": f"STS.128 [{_SHARED[16]}], R96",
    "LDG": f"LDG.E {{}}, desc[UR4][{_GLOBAL[4]}.64]",
    "LDG.128": f"LDG.E.128 {{}}, desc[UR4][{_GLOBAL[16]}.64]",
}
_STORES = {
    "STG": (f"STG.E desc[UR4][{_GLOBAL[4]}.64+{{:#x}}], R19", 0x800),
    "STG.128": (f"STG.E.128 desc[UR4][{_GLOBAL[16]}.64+{{:#x}}], R96", 0x2000),
    "STL": ("STL [R1+{:#x}], R19", 4),
}
"""With the offset from one place to the next, which leaves room for 16 warps."""


def text_of(form: str, turn: int = 0) -> str:
    """Results go to sixteen quads in turn, all starting in the even bank."""
    return FORMS[form].format(f"R{24 + 4 * (turn % 16)}")


def stream(count: int, *forms: str) -> list[Line]:
    """Independent instructions, of these forms in turn."""
    return [line(text_of(forms[turn % len(forms)], turn)) for turn in range(count)]


def stores(form: str, places: int) -> list[Line]:
    """Each thread stores 32 times, to this many places in turn."""
    text, step = _STORES[form]
    return [line(text.format(step * (turn % places))) for turn in range(32)]


def ffma(banks: str, turn: int = 0, stall: int = 1, first_result: int = 24) -> Line:
    """Reads A, B and C from the banks that three letters name: e is even, o is odd and z is RZ."""
    sources = ("RZ" if bank == "z" else f"R{100 + 4 * n + (bank == 'o')}" for n, bank in enumerate(banks))
    return line(f"FFMA R{first_result + turn % 8}, {', '.join(sources)}", stall)


def ffmas(pattern: str, count: int = 96, first_result: int = 24) -> list[Line]:
    """The pattern is such as `eee ooe3`: each FFMA's banks, and its stall count unless that is 1."""
    unit = pattern.split()
    words = [unit[turn % len(unit)] for turn in range(count)]
    return [ffma(word[:3], turn, int(word[3:] or 1), first_result) for turn, word in enumerate(words)]


def timed(events: dict[int, str], period: int, repeats: int = 8) -> list[Line]:
    """Asks for each instruction at its cycle of a period. What the loop takes more is a hardware stall."""
    return [line(events.get(cycle, "NOP")) for cycle in range(period)] * repeats
