"""Each library's calls, from HLO as XLA writes it. Counts are the textbook's, worked by hand."""

import json
import zlib

import numpy as np
import pytest
from synthetic.xspace import field

import jaxinspect


@pytest.fixture
def row_of(tmp_path):
    def load(target, operands, result=None, rest=""):
        shapes = operands.split()
        lines = [f"  p{n} = {shape} parameter({n})" for n, shape in enumerate(shapes)]
        given = ", ".join(f"p{n}" for n in range(len(shapes)))
        call = f'{result or shapes[0]} custom-call({given}), custom_call_target="{target}"'
        body = "\n".join([*lines, f"  ROOT call = {call}" + f", {rest}" * bool(rest)])
        (tmp_path / "module").write_text(f"HloModule jit_f\nENTRY main {{\n{body}\n}}\n")
        report = jaxinspect.load(tmp_path / "module")
        (row,), (op,) = report.custom_calls, report.ops
        assert (row["target"], op["flops"]) == (target, row["flops"])
        return row

    return load


def config(**values):
    return f"backend_config={json.dumps(values)}"


def pick(row, columns):
    return tuple(row[column] for column in columns.split())


A, TALL, BATCH = "f32[30,30]", "f32[60,30]", "f32[8,30,30]"
CUBE = 30**3
SOLVERS = [
    ("lapack_spotrf_ffi", A, "LAPACK", "potrf", 1, None, CUBE / 3),
    ("lapack_dpotrf", f"s32[] s32[] s32[] {BATCH}", "LAPACK", "potrf", 8, True, 8 * CUBE / 3),
    ("lapack_zpotrf_ffi", "c128[30,30]", "LAPACK", "potrf", 1, None, 4 * CUBE / 3),
    ("cusolver_potrf", BATCH, "cuSOLVER", "potrf", 8, False, 8 * CUBE / 3),
    ("hipsolver_potrf_ffi", A, "hipSOLVER", "potrf", 1, None, CUBE / 3),
    ("__cusolver$cholesky", A, "cuSOLVER", "potrf", 1, None, CUBE / 3),
    ("lapack_strsm_ffi", f"{A} f32[30,5]", "LAPACK", "trsm", 1, None, 900 * 5),
    ("blas_strsm", f"s32[] s32[] f32[] {A} f32[5,30]", "LAPACK", "trsm", 1, None, 900 * 5),
    ("cublas_trsm_batched", f"{BATCH} f32[8,30,5]", "cuBLAS", "trsm", 8, False, 8 * 900 * 5),
    ("hipblas_trsm_batched", f"{BATCH} f32[8,30,5]", "hipBLAS", "trsm", 8, False, 8 * 900 * 5),
    ("__cublas$triangularSolve", f"{A} f32[30,5]", "cuBLAS", "trsm", 1, None, 900 * 5),
    ("lapack_sgetrf_ffi", TALL, "LAPACK", "getrf", 1, None, 60 * 900 - CUBE / 3),
    ("cusolver_getrf_ffi", BATCH, "cuSOLVER", "getrf", 8, False, 8 * 2 * CUBE / 3),
    ("cusolver_getrf_ffi", "f32[2,600,600]", "cuSOLVER", "getrf", 2, True, 4 * 600**3 / 3),
    ("cusolver_getrf", BATCH, "cuSOLVER", "getrf", 8, True, 8 * 2 * CUBE / 3),
    ("cublas_getrf_batched_ffi", BATCH, "cuBLAS", "getrf", 8, False, 8 * 2 * CUBE / 3),
    ("hipblas_geqrf_batched", BATCH, "hipBLAS", "geqrf", 8, False, 8 * 4 * CUBE / 3),
    ("cusolver_geqrf_ffi", TALL, "cuSOLVER", "geqrf", 1, None, 2 * 60 * 900 - 2 * CUBE / 3),
    ("cusolver_orgqr_ffi", f"{BATCH} f32[8,30]", "cuSOLVER", "orgqr", 8, True, 8 * 4 * CUBE / 3),
    ("lapack_cungqr_ffi", "c64[30,30] c64[30]", "LAPACK", "ungqr", 1, None, 16 * CUBE / 3),
    ("lapack_cheevd_ffi", "c64[30,30]", "LAPACK", "heevd", 1, None, 36 * CUBE),
    ("cusolver_syevd", BATCH, "cuSOLVER", "syevd", 8, True, 8 * 9 * CUBE),
    ("cusolver_syevj", BATCH, "cuSOLVER", "syevj", 8, False, 8 * 9 * CUBE),
    ("hipsolver_gesvd_ffi", A, "hipSOLVER", "gesvd", 1, None, 22 * CUBE),
    ("cusolver_gesvdj", BATCH, "cuSOLVER", "gesvdj", 8, False, 8 * 22 * CUBE),
    ("lapack_dgesdd_ffi", A, "LAPACK", "gesdd", 1, None, 22 * CUBE),
    ("cusolver_sytrd_ffi", A, "cuSOLVER", "sytrd", 1, None, 4 * CUBE / 3),
    ("lapack_sgeev_ffi", A, "LAPACK", "geev", 1, None, 25 * CUBE),
    ("cusolver_geev_ffi", A, "cuSOLVER", "geev", 1, None, 25 * CUBE),
    ("cu_lu_pivots_to_permutation", "s32[8,30]", "JAX", "lu_pivots_to_permutation", 8, None, 0),
    ("hip_lu_pivots_to_permutation", "s32[30]", "JAX", "lu_pivots_to_permutation", 1, None, 0),
    ("Qr", A, "XLA", "geqrf", 1, None, 4 * CUBE / 3),
]


@pytest.mark.parametrize("case", SOLVERS, ids=lambda case: case[0])
def test_solvers(row_of, case):
    target, operands, *expected = case
    row = row_of(target, operands)
    assert list(pick(row, "library routine batch looped flops")) == expected
    assert ("loop of" in row["description"]) == bool(row["looped"])


def test_lapacks_letters_become_words(row_of):
    row = row_of("lapack_ssyevd_ffi", A, rest="backend_config={mode = 78 : ui8, uplo = 85 : ui8}")
    assert pick(row, "config flops") == ("vectors=false, triangle=upper", 4 * CUBE / 3)
    assert pick(row, "dtype sizes estimated") == ("f32", "n=30", True)
    assert "eigenvectors" not in row["description"]


def test_the_workspace_of_an_older_solver(row_of):
    row = row_of("cusolver_syevd", A, f"({A}, f32[30], s32[], f32[1000])")
    assert row["workspace_bytes"] == 4000


@pytest.mark.parametrize(
    ("target", "library"),
    [
        ("__cublas$gemm", "cuBLAS"),
        ("__cublas$lt$matmul", "cuBLASLt"),
        ("__cublas$lt$matmul$f8", "cuBLASLt"),
    ],
)
def test_gemm(row_of, target, library):
    sides = {"lhs_contracting": "2", "rhs_contracting": "1", "lhs_batch": "0", "rhs_batch": "0"}
    numbers = {f"{side}_dimensions": [axis] for side, axis in sides.items()}
    given = {"dot_dimension_numbers": numbers, "epilogue": "BIAS_RELU", "alpha_real": 1, "beta": 0}
    operands, result = "bf16[4,16,32] bf16[4,32,8]", "(bf16[4,16,8], s8[4096])"
    row = row_of(target, operands, result, config(gemm_backend_config=given))
    assert pick(row, "library routine dtype batch") == (library, "gemm", "bf16", 4)
    assert pick(row, "sizes workspace_bytes") == ("m=16, n=8, k=32", 4096)
    assert pick(row, "flops config") == (2 * 4 * 16 * 8 * 32, "epilogue=BIAS_RELU")
    assert "bias and relu" in row["description"]


@pytest.mark.parametrize(
    ("rest", "operands", "result"),
    [("", "f32[16,32] f32[32,8]", "f32[16,8]"), ("", "f32[4,32,16] f32[4,8,32]", "f32[4,16,8]")],
)
def test_a_gemm_without_its_configuration_is_sized_by_its_shapes(row_of, rest, operands, result):
    row = row_of("__cublas$gemm", operands, result, rest)
    assert pick(row, "library sizes") == ("cuBLAS", "m=16, n=8, k=32")
    assert row["flops"] == 2 * row["batch"] * 16 * 8 * 32


IMAGE, FILTER, OUTPUT = "f32[8,10,10,16]", "f32[32,3,3,16]", "f32[8,8,8,32]"


@pytest.mark.parametrize(
    ("kind", "operands", "result"),
    [
        ("Forward", f"{IMAGE} {FILTER}", OUTPUT),
        ("BiasActivationForward", f"{IMAGE} {FILTER} f32[32]", OUTPUT),
        ("BackwardInput", f"{OUTPUT} {FILTER}", IMAGE),
        ("BackwardFilter", f"{IMAGE} {OUTPUT}", FILTER),
    ],
)
def test_convolution(row_of, kind, operands, result):
    rest = "window={size=3x3}, dim_labels=b01f_o01i->b01f"
    row = row_of(f"__cudnn$conv{kind}", operands, f"({result}, u8[512])", rest)
    assert pick(row, "library batch sizes workspace_bytes") == ("cuDNN", 8, "in=16, out=32", 512)
    assert row["flops"] == 2 * (8 * 8 * 8 * 32) * (3 * 3 * 16)


@pytest.mark.parametrize(
    ("suffix", "mask", "products"), [("", "NO_MASK", 2), ("Backward", "CAUSAL", 2.5)]
)
def test_attention(row_of, suffix, mask, products):
    given = {
        "intermediate_tensor_shape": {"dimensions": ["2", "4", "128", "128"]},
        "mask_type": mask,
    }
    rest = config(cudnn_fmha_backend_config=given)
    row = row_of(f"__cudnn$fmhaSoftmax{suffix}", "bf16[2,128,4,64] " * 3, rest=rest)
    assert pick(row, "library batch") == ("cuDNN", 2)
    assert row["flops"] == products * 2 * 2 * 4 * 128 * 128 * 64


@pytest.mark.parametrize(
    ("target", "operands", "result", "expected"),
    [
        (
            "cusparse_csr_matvec_ffi",
            "f32[99] s32[99] s32[31] f32[30]",
            "f32[30]",
            ("cuSPARSE", "csr_matvec", 198),
        ),
        (
            "hipsparse_coo_matmat",
            f"f32[99] s32[99] s32[99] {A}",
            A,
            ("hipSPARSE", "coo_matmat", 5940),
        ),
        (
            "cusparse_gtsv2_ffi",
            "f32[30] f32[30] f32[30] f32[30,1]",
            None,
            ("cuSPARSE", "gtsv2", 240),
        ),
        ("__cub$DeviceRadixSort", "f32[4,1000]", "(f32[4,1000], u8[64])", ("CUB", "radix_sort", 0)),
        ("cu_threefry2x32_ffi", "u32[4]", None, ("JAX", "threefry2x32", None)),
    ],
)
def test_sparse_sort_and_helpers(row_of, target, operands, result, expected):
    assert pick(row_of(target, operands, result), "library routine flops") == expected


def test_a_triton_kernel_has_the_name_in_its_descriptor(row_of):
    descriptor = zlib.compress(field(1, field(1, field(1, "flash_fwd") + field(2, 4))))
    escaped = "".join(f"\\{byte:03o}" for byte in descriptor)
    row = row_of("triton_kernel_call", A, rest=f'backend_config="{escaped}"')
    assert pick(row, "library routine") == ("Triton", "flash_fwd")


def test_an_unknown_target_keeps_its_row_and_its_attributes(row_of):
    rest = 'backend_config={eps = 1.0e-05 : f32, axes = array<i64: 0, 1>, mode = "a, b"}'
    row = row_of("my_kernel", f"{A} s32[]", rest=rest)
    assert pick(row, "library flops operands") == (None, None, f"{A}, s32[]")
    assert row["config"] == "eps=1e-05, axes=[0, 1], mode=a, b"


@pytest.mark.parametrize(
    ("target", "library", "routine"),
    [
        ("cusolver_potrf_ffi", "cuSOLVER", "potrf"),
        ("cusolver_brandnew_ffi", "cuSOLVER", "brandnew"),
        ("lapack_slarft_ffi", "LAPACK", "larft"),
        ("__cublas$gemm", "cuBLAS", "gemm"),
        ("__cudnn$convForward", "cuDNN", "convForward"),
        ("__cudnn$fmhaSoftmax", "cuDNN", "fmhaSoftmax"),
    ],
)
def test_a_librarys_call_that_cannot_be_sized_is_still_named(row_of, target, library, routine):
    assert pick(row_of(target, "f32[3]"), "library routine flops") == (library, routine, None)


RAGGED = {
    # The left and right operands, the result, the ragged axis, and the right one's group axes.
    "rows": ("f16[64,9] f16[4,9,8]", "f16[64,8]", ["0"], ["0"]),
    "contracted axis": ("f16[64,9] f16[9,8]", "f16[4,64,8]", ["1"], []),
}


@pytest.mark.parametrize("ragged", RAGGED)
def test_a_grouped_matmul_has_the_work_of_one_product(row_of, ragged):
    operands, result, lhs_ragged, rhs_group = RAGGED[ragged]
    numbers = {
        "dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"], "lhs_batch_dimensions": []},
        "lhs_ragged_dimensions": lhs_ragged,
        "rhs_group_dimensions": rhs_group,
    }
    rest = config(grouped_gemm_backend_config={"ragged_dot_dimension_numbers": numbers})
    row = row_of("__cublas$lt$groupedMatmul", f"{operands} s32[4]", f"({result}, s8[512])", rest)
    assert pick(row, "library sizes flops workspace_bytes") == (
        "cuBLASLt",
        "m=64, n=8, k=9, groups=4",
        2 * 64 * 8 * 9,
        512,
    )


def test_a_block_scaled_dot(row_of):
    operands = "f8e4m3fn[3,256,512] f8e4m3fn[3,128,512] f8e8m0fnu[3,256,16] f8e8m0fnu[3,128,16]"
    row = row_of("__cudnn$blockScaledDot", operands, "(f32[3,256,128], u8[0])")
    assert pick(row, "library dtype batch sizes flops") == (
        "cuDNN",
        "f8e4m3fn",
        3,
        "m=256, n=128, k=512",
        2 * 3 * 256 * 128 * 512,
    )


@pytest.mark.parametrize("directions", [1, 2])
def test_an_lstm_has_the_products_of_jaxs_own_weights(row_of, directions):
    rnn = pytest.importorskip("jax.experimental.rnn")
    layout = 10, 16, 3, directions == 2
    count = rnn.get_num_params_in_lstm(*layout)
    from_input, from_state, _, _ = rnn.unpack_lstm_weights(np.zeros(count), *layout)
    flops = 2 * 5 * 7 * sum(each.size for each in [*from_input.values(), *from_state.values()])
    x, y, w = "f32[5,7,10]", f"f32[5,7,{16 * directions}]", f"f32[{count}]"
    h = f"f32[{3 * directions},5,16]"

    row = row_of("cudnn_rnn_ffi", f"{x} {h} {h} {w} s32[5]", f"({y}, {h}, {h}, f32[90], f32[40])")
    sizes = "steps=7, in=10, hidden=16, layers=3"
    assert pick(row, "library sizes flops workspace_bytes") == ("cuDNN", sizes, flops, 360)
    operands = f"{y} {h} {h} {x} {h} {h} {w} {y} f32[40] {w} s32[5]"
    row = row_of("hipdnn_rnn_bwd_ffi", operands, f"({x}, {h}, {h}, {w}, f32[90])")
    assert pick(row, "library sizes flops estimated") == ("MIOpen", sizes, 2 * flops, True)
