"""Dense linear algebra on LAPACK, cuSOLVER, cuBLAS, hipSOLVER, hipBLAS and the TPU.

Counts are the leading terms in LAPACK Working Note 41, and for the iterative routines the
customary figures in Golub and Van Loan's Matrix Computations.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxinspect._analysis.custom_calls.call import Call, Description
from jaxinspect._analysis.hlo.arithmetic import complex_factor
from jaxinspect._model.shape import Shape


class Problem(NamedTuple):
    """One matrix of the batch."""

    m: int
    n: int
    others: list[Shape]
    """The operands after the matrix."""
    batch: int
    config: dict[str, Any]

    @property
    def k(self) -> int:
        return min(self.m, self.n)

    @property
    def vectors(self) -> bool:
        return bool(self.config.get("vectors", True))


def _lu(p: Problem) -> float:
    return 2 * p.m * p.n * p.k - (p.m + p.n) * p.k**2 + 2 * p.k**3 / 3


def _form_q(p: Problem) -> float:
    k = p.others[0].dims[-1] if p.others and p.others[0].dims else p.k
    return 4 * p.m * p.n * k - 2 * (p.m + p.n) * k**2 + 4 * k**3 / 3


def _apply_q(p: Problem) -> float:
    k, c = p.others[0].dims[-1], p.others[1].count / p.batch
    return 4 * c * k - 2 * c / p.m * k**2


def _svd(p: Problem) -> float:
    m, n = max(p.m, p.n), p.k
    if not p.vectors:
        return min(4 * m * n**2 - 4 * n**3 / 3, 2 * m * n**2 + 2 * n**3)
    if p.config.get("full_matrices"):
        return 4 * m**2 * n + min(8 * m * n**2 + 9 * n**3, 22 * n**3)
    return min(14 * m * n**2 + 8 * n**3, 6 * m * n**2 + 20 * n**3)


def _eigh(p: Problem) -> float:
    return p.n**3 * (9 if p.vectors else 4 / 3)


def _eig(p: Problem) -> float:
    return p.n**3 * (25 if p.vectors else 10)


_EIGH = "Eigenvalues and eigenvectors of a symmetric matrix"
_SVD = "Singular value decomposition"
ROUTINES: dict[str, tuple[str, Callable[[Problem], float]]] = {
    "potrf": ("Cholesky factorization of a positive definite matrix", lambda p: p.n**3 / 3),
    "trsm": ("Solve of a triangular system", lambda p: p.n * p.others[0].count / p.batch),
    "getrf": ("LU factorization with partial pivoting", _lu),
    "geqrf": ("QR factorization, as Householder reflectors", lambda p: 2 * _lu(p)),
    "geqp3": ("QR factorization with column pivoting", lambda p: 2 * _lu(p)),
    "orgqr": ("The matrix Q of a QR factorization, formed from its reflectors", _form_q),
    "ormqr": ("Product with the matrix Q of a QR factorization", _apply_q),
    "syevd": (f"{_EIGH}, by divide and conquer", _eigh),
    "syevj": (f"{_EIGH}, by Jacobi rotations", _eigh),
    "gesvd": (f"{_SVD}, by QR iteration", _svd),
    "gesdd": (f"{_SVD}, by divide and conquer", _svd),
    "gesvdj": (f"{_SVD}, by Jacobi rotations", _svd),
    "gesvdp": (f"{_SVD}, by polar decomposition", _svd),
    "sytrd": ("Reduction of a symmetric matrix to tridiagonal form", lambda p: 4 * p.n**3 / 3),
    "gehrd": ("Reduction of a matrix to Hessenberg form", lambda p: 10 * p.n**3 / 3),
    "geev": ("Eigenvalues and eigenvectors of a general matrix", _eig),
    "gees": ("Schur decomposition", _eig),
    "syrk": (
        "Product of a matrix with its own transpose",
        lambda p: p.others[0].dims[-1] * p.m * p.n,
    ),
    "cholesky_update": ("Rank-one update of a Cholesky factor", lambda p: 3 * p.n**2),
}
_ITERATIVE = (_eigh, _svd, _eig)
_SYNONYMS = {
    "heevd": "syevd",
    "heevj": "syevj",
    "hetrd": "sytrd",
    "ungqr": "orgqr",
    "unmqr": "ormqr",
}
_HOMES = {
    "lapack": "LAPACK",
    "blas": "LAPACK",
    "cusolver": "cuSOLVER",
    "cublas": "cuBLAS",
    "hipsolver": "hipSOLVER",
    "hipblas": "hipBLAS",
    "rocsolver": "rocSOLVER",
    "rocblas": "rocBLAS",
    "cuhybrid": "LAPACK or MAGMA",
    "hiphybrid": "LAPACK or MAGMA",
    "cu": "JAX",
    "cuda": "JAX",
    "hip": "JAX",
}
_XLA_TARGETS = {
    "__cublas$triangularSolve": ("cublas", "trsm"),
    "__cusolver$cholesky": ("cusolver", "potrf"),
    "Cholesky": ("xla", "potrf"),
    "Eigh": ("xla", "syevj"),
    "EighTpu": ("xla", "syevj"),
    "LuDecomposition": ("xla", "getrf"),
    "LuDecompositionBlock": ("xla", "getrf"),
    "Qr": ("xla", "geqrf"),
    "QrDecompositionBlock": ("xla", "geqrf"),
    "ProductOfElementaryHouseholderReflectors": ("xla", "orgqr"),
}
_TARGET = re.compile(r"([a-z]+)_(\w+?)(_batched)?(_ffi)?")


def solver_name(call: Call) -> tuple[str, str] | None:
    """The library, and the routine without its dtype or suffix."""
    match = _TARGET.fullmatch(call.target)
    if call.target in _XLA_TARGETS:
        prefix, routine = _XLA_TARGETS[call.target]
        prefix = prefix.replace("cu", "hip") if call.platform == "rocm" else prefix
    elif match and match[1] in _HOMES:
        prefix, routine = match[1], match[2][1:] if _HOMES[match[1]] == "LAPACK" else match[2]
    else:
        return None
    library = _HOMES.get(prefix, "XLA")
    # Users' own targets also begin with `cuda_` or `hip_`.
    if library == "JAX" and routine not in ("lu_pivots_to_permutation", "cholesky_update"):
        return None
    return library, "geev" if routine.startswith("eig_") else routine


def describe_solver(call: Call) -> Description | None:
    if not (named := solver_name(call)):
        return None
    library, name = named
    routine = _SYNONYMS.get(name, name)
    if routine == "lu_pivots_to_permutation":
        pivots = call.operands[0]
        about = "The row swaps of an LU factorization, turned into a permutation"
        sizes, batch = {"n": pivots.dims[-1]}, math.prod(pivots.dims[:-1])
        return Description(library, routine, about, pivots.dtype, sizes, batch, flops=0)
    if routine == "gtsv":
        return describe_tridiagonal(call, library, routine)
    if routine not in ROUTINES:
        return None

    # The older CPU calls pass their sizes and flags as scalars before the matrix.
    operands = [each for each in call.operands if each.dims]
    matrix = next(each for each in operands if len(each.dims) >= 2)
    (m, n), batch = matrix.dims[-2:], math.prod(matrix.dims[:-2])
    problem = Problem(m, n, operands[operands.index(matrix) + 1 :], max(batch, 1), _config(call))
    about, count = ROUTINES[routine]
    if not problem.vectors:
        about = about.replace(" and eigenvectors", "").replace("value decomposition", "values")
    if matrix.dtype.startswith("c"):
        about = about.replace("symmetric", "Hermitian")
    sizes = {"m": m, "n": n} if m != n else {"n": n}
    if routine == "trsm":
        sizes["nrhs"] = problem.others[0].count // max(batch * n, 1)
    return Description(
        library=library,
        routine=name,
        description=about,
        dtype=matrix.dtype,
        sizes=sizes,
        batch=batch,
        looped=_looped(call.target, library, routine, problem) if batch > 1 else None,
        config=problem.config,
        workspace_bytes=_workspace(call, library),
        flops=round(count(problem) * batch * complex_factor(matrix.dtype)),
        estimated=count in _ITERATIVE,
    )


def describe_tridiagonal(call: Call, library: str, routine: str) -> Description:
    right = call.operands[-1]
    (n, columns), batch = right.dims[-2:], math.prod(right.dims[:-2])
    return Description(
        library=library,
        routine=routine,
        description="Solve of a tridiagonal system",
        dtype=right.dtype,
        sizes={"n": n, "nrhs": columns},
        batch=batch,
        looped=True if batch > 1 and (library == "LAPACK" or columns > 1) else None,
        flops=batch * n * (3 + 5 * columns) * complex_factor(right.dtype),
    )


def _workspace(call: Call, library: str) -> int | None:
    """FFI calls ask for theirs as they run, so the HLO doesn't show it."""
    results = call.results
    if call.target == "__cusolver$cholesky" and len(results) == 3:
        return results[1].size_bytes
    older = library.endswith("SOLVER") and not call.target.endswith("_ffi")
    if older and len(results) > 2 and len(results[-1].dims) == 1 and results[-1].dtype != "s32":
        return results[-1].size_bytes
    return call.scratch_bytes


def _looped(target: str, library: str, routine: str, p: Problem) -> bool | None:
    """What jaxlib does with a batch. None where its version or the library's decides."""
    if target.endswith("_batched") or target.startswith("__") or routine in ("potrf", "trsm"):
        return library == "LAPACK"
    if library in ("XLA", "JAX"):
        return None
    if "LAPACK" in library:
        return True
    if target.endswith("_ffi") and routine in ("getrf", "geqrf"):
        return max(p.m, p.n) // p.batch > 128 or (routine == "getrf" and p.m != p.n)
    small = max(p.m, p.n) <= 32
    if routine == "gesvdj":
        return not (small and p.config.get("full_matrices", True))
    if routine == "syevd" and target.endswith("_ffi"):
        return False if small and p.config.get("algorithm") != "divide and conquer" else None
    return not (small and routine == "syevj")


_LETTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "uplo": ("triangle", {"L": "lower", "U": "upper"}),
    "side": ("side", {"L": "left", "R": "right"}),
    "trans_x": ("transpose", {"N": "no", "T": "yes", "C": "conjugate"}),
    "diag": ("unit_diagonal", {"U": True, "N": False}),
    "mode": ("vectors", {"N": False, "V": True, "A": True, "S": True, "O": True}),
    "compute_left": ("left", {"N": False, "V": True}),
    "compute_right": ("right", {"N": False, "V": True}),
}
_ALGORITHMS = {0: "default", 1: "divide and conquer", 2: "Jacobi"}


def _config(call: Call) -> dict[str, Any]:
    """The options in words. LAPACK's are letters, which arrive as their ASCII codes."""
    found: dict[str, Any] = {}
    for key, value in call.config.items():
        if key in _LETTERS and isinstance(value, int) and 64 < value < 91:
            name, meanings = _LETTERS[key]
            found[name] = meanings.get(chr(value), chr(value))
            if key == "mode" and chr(value) in "AS":
                found["full_matrices"] = chr(value) == "A"
        elif key == "lower":
            found["triangle"] = "lower" if value else "upper"
        elif key == "left_side":
            found["side"] = "left" if value else "right"
        elif key == "algorithm" and isinstance(value, int):
            found[key] = _ALGORITHMS.get(value, value)
        else:
            found["vectors" if key == "compute_uv" else key] = value
    if "left" in found and "right" in found:
        found["vectors"] = bool(found["left"] or found["right"])
    return found
