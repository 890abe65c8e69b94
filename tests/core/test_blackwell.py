"""tcgen05, cluster launch control and TMA's newer modes, in code as nvcc builds it."""

import csv
from pathlib import Path
from statistics import median

import pytest
from building import kernel, loop
from compiling import cubin_of, needs_toolkit
from running import ROOT, SAMPLES

import sassperf
from sassperf import Buffer, Launch, Options, tensor_map
from sassperf.core.products import product_of
from sassperf.isa.matrix import matrix_of
from sassperf.machine.catalog import load_gpu
from sassperf.readers.launch_format import sizes_of
from sassperf.readers.operations import parse_operation

BLOCKS, STEPS = 148, 32


@pytest.fixture(scope="module", params=[pytest.param("sm_100a", marks=needs_toolkit)])
def launched(request, tmp_path_factory):
    cubin = cubin_of(
        Path(__file__).with_name("blackwell.cu"), request.param, tmp_path_factory.mktemp("build")
    )

    def launched(name, blocks, *parameters, cluster=1, guesses=(), **options):
        launch = Launch(sizes_of(blocks), (128, 1, 1), sizes_of(cluster), 140_000, parameters=parameters)
        estimate = (
            sassperf.load(cubin, Options(gpu="b200", kernel=f"^{name}$", **options)).estimate(launch).launch
        )
        assert {each.code for each in estimate.assumptions} - {"slow-path-cold"} == set(guesses)
        return estimate

    return launched


def gemm(launched, m, n, k, **options):
    a, b = (tensor_map("bfloat16", (rows, k), (128, 64), 128) for rows in (m, n))
    return launched("gemm", m * n // (128 * 256), a, b, Buffer(4 * m * n), n, k, cluster=2, **options)


def test_clusters_that_take_over_others_do_each_tile_once(launched):
    m, n, k = 4096, 4096, 1024
    estimate = gemm(launched, m, n, k)
    assert estimate.roofline.flops == pytest.approx(2 * m * n * k, rel=0.0001)
    assert estimate.dram_read_bytes == pytest.approx(2 * (m + n) * k, rel=0.02)
    # 256 tiles on 74 pairs of SMs.
    assert estimate.cycles == pytest.approx(4 * gemm(launched, 512, 37 * 256, k).cycles, rel=0.25)


def test_a_paired_product_runs_at_the_peak_of_both_sms(launched):
    short, long = (gemm(launched, 256, 256, k, caches="warm").cycles for k in (8192, 16384))
    assert long - short == pytest.approx(256 * 256 * 8192 / (2 * 4096), rel=0.05)


def test_warps_see_each_phase_that_one_of_them_ends(launched):
    rows = tensor_map("float16", (64 * STEPS * BLOCKS, 128), (64, 128))
    estimate = launched("given_map", BLOCKS, rows, STEPS, 64 * 256)
    assert estimate.dram_read_bytes == pytest.approx(BLOCKS * STEPS * 64 * 256, rel=0.01)


@pytest.mark.parametrize("bits", [16, 6, 4])
def test_a_map_that_the_kernel_makes_tells_its_bytes(launched, bits):
    size = BLOCKS * STEPS * 64 * 16 * bits
    estimate = launched(f"own_map_{bits}", BLOCKS, Buffer(size), Buffer(128 * BLOCKS), STEPS)
    assert estimate.dram_read_bytes == pytest.approx(size, rel=0.01)


def test_a_gather_reads_four_rows(launched):
    estimate = launched("gather", BLOCKS, tensor_map("float16", (4 * STEPS * BLOCKS, 128), (1, 128)), STEPS)
    assert estimate.dram_read_bytes == pytest.approx(BLOCKS * STEPS * 4 * 256, rel=0.01)


def test_a_scatter_writes_four_rows(launched):
    steps = 2048  # Far more than L2 keeps.
    estimate = launched("scatter", BLOCKS, tensor_map("float16", (4 * steps * BLOCKS, 128), (1, 128)), steps)
    assert estimate.l2_sectors == pytest.approx(BLOCKS * steps * 4 * 8, rel=0.01)
    assert 0.5 < estimate.dram_write_bytes / (BLOCKS * steps * 4 * 256) <= 1


def test_a_copy_under_a_uniform_predicate_waits_for_dram():
    def streamed(guard):
        opening = [
            "S2UR UR5, SR_CTAID.X",
            "UISETP.GE.AND UP1, UPT, UR5, URZ, UPT",
            "LDCU.64 UR12, c[0x0][0x348]",
            "UMOV UR4, 0x1ffffe",
            f"UIMAD UR11, UR5, {64 * STEPS:#x}, URZ",
            "UMOV UR5, 0x7ffff800",
            "UMOV UR8, 0x400",
            "UMOV UR9, 0x4400",
            "UMOV UR10, URZ",
            "MOV R3, 0x4000",
            "SYNCS.EXCH.64 URZ, [UR9], UR4",
        ]
        step = [
            "SYNCS.ARRIVE.TRANS64 RZ, [UR9], R3",
            f"{guard}UTMALDG.2D [UR8], [UR12]",
            "SHF.L.U32 R5, R2, 0x1f, RZ",
            "SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR9], R5",
            "UIADD3 UR11, UPT, UPT, UR11, 0x40, URZ",
            "IADD3 R2, R2, 0x1, RZ",
            f"ISETP.NE.AND P0, PT, R2, {STEPS:#x}, PT",
            "@P0 BRA START",
        ]
        rows = tensor_map("float16", (64 * STEPS * BLOCKS, 128), (64, 128))
        launch = Launch((BLOCKS, 1, 1), (1, 1, 1))
        listing = kernel(opening, step, arch="sm_100")
        return (
            sassperf.estimate(listing, Options(gpu="b200", parameters={0x380: rows}), launches=launch)
            .kernels[0]
            .launch
        )

    guarded, plain = streamed("@UP1 "), streamed("")
    assert guarded.dram_read_bytes == pytest.approx(BLOCKS * STEPS * 64 * 256, rel=0.01)
    assert guarded.loads["dram"] == pytest.approx(plain.loads["dram"], rel=0.01)
    assert guarded.cycles == pytest.approx(plain.cycles, rel=0.01)


@pytest.mark.parametrize(("taps", "stride", "share"), [(1, 1, 1), (3, 1, 1), (1, 2, 1 / 4), (3, 2, 1)])
def test_im2col_reads_the_pixels_that_a_filter_covers(launched, taps, stride, share):
    corners = [[-(taps // 2)] * 2] * 2
    images = tensor_map(
        "float16", (2 * BLOCKS, 32, 32, 64), (128, 64), steps=(1, stride, stride, 1), corners=corners
    )
    estimate = launched("im2col", BLOCKS, images, taps, stride)
    assert estimate.dram_read_bytes == pytest.approx(share * BLOCKS * 32 * 32 * 128, rel=0.01)


def test_a_mask_that_is_made_in_floats_is_known_in_every_cluster(launched):
    rows = tensor_map("float16", (64 * 256 * 256, 128), (64, 128))
    estimate = launched("by_place", (256, 256), rows, cluster=(2, 2))
    assert estimate.dram_read_bytes == pytest.approx(256 * 256 * 64 * 256, rel=0.02)


@pytest.mark.parametrize(
    ("name", "flops", "size"),
    [
        ("gemm", 2 * 9472 * 2048 * 4096, 2 * (9472 + 2048) * 4096),
        ("attention", 4 * 37 * 4096 * 4096 * 128, 3 * 37 * 4096 * 256),
    ],
)
def test_the_samples_do_their_work_with_no_guess(name, flops, size):
    (found,) = sassperf.estimate(SAMPLES / "blackwell/launches.json", Options(kernel=name)).kernels
    assert found.launch.roofline.flops == flops
    assert found.launch.dram_read_bytes == pytest.approx(size, rel=0.01)
    assert {each.code for each in found.launch.assumptions} <= {"slow-path-cold"}


def test_a_coordinate_that_data_decides_is_a_guess_within_the_tensor(launched):
    rows = tensor_map("float16", (64 * 100, 128), (64, 128))
    estimate = launched("listed", 1000, rows, Buffer(4000), guesses=["data-dependent-address"])
    assert estimate.dram_read_bytes == pytest.approx(100 * 64 * 256, rel=0.05)


def test_a_multicast_with_an_empty_mask_reaches_no_block(launched):
    rows = tensor_map("float16", (128 * STEPS * 40, 128), (64, 128))
    estimate = launched("spare_block", 3 * 40, rows, STEPS, cluster=3)
    assert estimate.dram_read_bytes == pytest.approx(40 * STEPS * 128 * 256, rel=0.01)


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        ("LDTM.x32 R32, tmem[UR4]", 32),
        ("LDTM.16dp256bit.x16 R32, tmem[UR4]", 64),
        ("STTM.x64 tmem[UR4], R32", 64),
        ("UTCCP.T.S tmem[UR4], gdesc[UR6]", 32),
    ],
)
def test_tensor_memory_takes_longer_the_wider_the_access(text, cycles):
    listing = kernel(loop(*[text] * 4), arch="sm_100")
    (estimate,) = sassperf.estimate(listing, Options(warps=1)).kernels[0].loops
    assert estimate.cycles_per_iteration == pytest.approx(4 * cycles, rel=0.02)


def test_products_take_their_share_of_tensor_memory():
    product = "UTCHMMA gdesc[UR6], gdesc[UR8], tmem[UR10], tmem[UR12], idesc[UR13], UPT"
    listing = kernel(
        loop(*[product, "LDTM.x64 R32, tmem[UR4]", "LDTM.x64 R96, tmem[UR4]"] * 4), arch="sm_100"
    )
    (estimate,) = sassperf.estimate(listing, Options(warps=1)).kernels[0].loops
    # Alone, the products and the loads each take 512 cycles.
    assert 1.1 * 512 < estimate.cycles_per_iteration < 512 / (1 - 0.41)


@pytest.mark.parametrize(
    ("opcode", "scales", "bits", "k"),
    [
        ("UTCQMMA", "", 0, 32),
        ("UTCQMMA", "", 1 << 29, 64),
        ("UTCQMMA", "tmem[UR14], ", 1 << 29, 32),
        ("UTCQMMA", "tmem[UR14], ", 1 << 31, 64),
        ("UTCOMMA", "tmem[UR14], ", 1 << 7 | 1 << 10 | 1 << 31, 96),
        ("UTCOMMA", "tmem[UR14], ", 1 << 7 | 1 << 10 | 1 << 3 | 2 << 23, 128),
    ],
)
def test_newer_gpus_have_deeper_products(opcode, scales, bits, k):
    text = f"{opcode} gdesc[UR6], gdesc[UR8], tmem[UR10], tmem[UR4], idesc[UR5], {scales}UPT"
    assert matrix_of(parse_operation(text), 128 // 16 << 24 | 256 // 8 << 17 | bits)[1:4] == (128, 256, k)


def test_an_a100_answers_later_once_the_near_half_of_l2_is_full():
    def cycles(megabytes):
        lines = megabytes << 13
        opening = ["LEA R6, R0, c[0x0][0x160], 0x2", "MOV R7, c[0x0][0x164]"]
        step = ["LDG.E R8, [R6.64]", "IADD3 R6, R6, 0x80, RZ", "IADD3 R2, R2, 0x1, RZ"]
        listing = kernel(
            opening, [*step, f"ISETP.NE.AND P0, PT, R2, {lines:#x}, PT", "@P0 BRA START"], arch="sm_80"
        )
        listing = listing.replace("[B------:R-:W-:-:S04] /*0060*/", "[B------:R-:W0:-:S04] /*0060*/")
        listing = listing.replace("[B------:R-:W-:-:S04] /*0070*/", "[B0-----:R-:W-:-:S04] /*0070*/")
        options = Options(gpu="a100", caches="warm", parameters={0x160: Buffer(128 * lines)})
        return (
            sassperf.estimate(listing, options, launches=Launch((1, 1, 1), (32, 1, 1)))
            .kernels[0]
            .launch.cycles
            / lines
        )

    # github.com/RRZE-HPC/gpu-benches has 206 and 391 cycles.
    assert cycles(28) - cycles(12) == pytest.approx(391 - 206, rel=0.05)


def test_fallback_clusters_fill_the_sms_that_preferred_ones_leave():
    def share(gpu, arch, fallback):
        launch = Launch((1200, 1, 1), (128, 1, 1), (4, 1, 1), 200_000, fallback_cluster=fallback)
        (estimate,) = sassperf.estimate(kernel(arch=arch), Options(gpu=gpu), launches=launch).kernels
        return estimate.sm_share, estimate.cluster

    assert share("b200", "sm_100", None) == (pytest.approx(132 / 148, abs=0.001), 4)
    assert share("b200", "sm_100", (2, 1, 1)) == (1, 4)
    assert share("h100-sxm", "sm_90", (2, 1, 1)) == (1, 2)


def test_products_match_the_published_timings():
    """github.com/SemiAnalysisAI/microbench-blackwell has timed them on a B200."""
    gpu, errors = load_gpu("b200"), {"interval": [], "latency": []}
    kinds = {
        "BF16": ("H", 1),
        "E4M3": ("Q", 0),
        "S8": ("I", 1),
        "F4": ("Q", 5),
        "MXF8": ("Q", 0),
        "MXF4": ("O", 1),
    }
    for row in csv.DictReader((ROOT / "corpus/published/tcgen05.csv").read_text().splitlines()):
        letter, code = kinds[row["type"]]
        a = "gdesc[UR6]" if row["operands"] == "SS" else "tmem[UR6]"
        mnemonic = f"UTC{letter}MMA" + ".2CTA" * (row["blocks"] == "2")
        operation = parse_operation(f"{mnemonic} {a}, gdesc[UR8], tmem[UR10], tmem[UR4], idesc[UR5], UPT")
        descriptor = 1 << 4 | code << 7 | code << 10 | int(row["n"]) // 8 << 17 | int(row["m"]) // 16 << 24
        product = product_of(operation, matrix_of(operation, descriptor), gpu)
        for name, found in errors.items():
            found.append(abs(getattr(product, name) / float(row[name]) - 1))
    for found in errors.values():
        assert median(found) < 0.01 and max(found) < 0.15


@pytest.mark.parametrize(
    ("chip", "lowered"),
    [("sms = 148", True), ("clock_mhz = 1300", False), ("tensor_clock_mhz = 1965", False)],
)
def test_power_lowers_the_clock_unless_a_table_says_that_it_holds(launched, tmp_path, chip, lowered):
    table = tmp_path / "card.toml"
    table.write_text(f'format = 1\nextends = "b200"\n[[chip]]\norigin = "measured: here"\n{chip}\n')
    clock = gemm(launched, 512, 37 * 256, 8192, tables=str(table)).clock_mhz
    assert (clock < 0.9 * load_gpu(tables=table).chip.clock_mhz) == lowered
