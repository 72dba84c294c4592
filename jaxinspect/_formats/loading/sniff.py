"""What a file is, from the start of its content."""

import re

from jaxinspect._formats.files import compression
from jaxinspect._formats.proto import wire
from jaxinspect._formats.text import decode, unlogged

_REPLACEMENT = "\ufffd".encode()
_ENTRY = r"(?m)^[ \t]*ENTRY\s+%?[\w.\-]++.*\{\s*$"
MODULE_START = r"HloModule[ \t]+%?([\w.\-<>]+)"
ASSIGNMENT_START = "BufferAssignment:"
JSON_START = (
    r'\{\s*"(?:traceEvents|displayTimeUnit|metadata|otherData|schemaVersion)"'
    r'|\[\s*\{\s*"(?:ph|name|pid|tid|ts|args|cat|dur)"'
)

FORMATS = (
    "jaxinspect opens .xplane.pb and trace JSON files, TensorBoard log folders, nsys-jax archives, "
    "HLO as text or proto, --xla_dump_to folders, JAX's memory profiles, and its own saved reports."
)


def is_saved(head: bytes) -> bool:
    if not head.startswith(b"PK"):
        return False
    from jaxinspect._formats.saved import report_file

    return report_file.is_saved(head)


def is_archive(head: bytes) -> bool:
    """A zip or tar file, which a saved report is too."""
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:262] == b"ustar"


def is_memory_profile(head: bytes) -> bool:
    """JAX's starts with what its samples count, which are the first four texts of its table."""
    return head.startswith(bytes.fromhex("0a04 0801 1002 0a04 0803 1004"))


def is_xspace(head: bytes) -> bool:
    """Its first field is a plane: maybe an id, and then a name."""
    try:
        number, kind, at, _ = wire.field(head, 0)
        if (number, kind) != (1, wire.BYTES):
            return False
        number, kind, value, end = wire.field(head, at)
        if (number, kind) == (1, wire.VARINT):
            number, kind, value, end = wire.field(head, end)
    except wire.Malformed:
        return False
    name = head[value:end] if (number, kind) == (2, wire.BYTES) else b""
    return name.startswith((b"/", b"Task Env", b"Host ", b"#")) and name.isascii()


def module_depth(head: bytes) -> int | None:
    """How many first fields deep a module lies: 0 for an HloModuleProto, 1 for an HloProto and
    2 for an HloSnapshot. A module starts with its name, then its entry's or a computation."""
    at = 0
    try:
        for depth in range(3):
            number, kind, at, end = wire.field(head, at)
            if (number, kind) != (1, wire.BYTES):
                break
            if re.fullmatch(rb"[!-~\x80-\xff]+", head[at:end]) and head[end : end + 1] in (
                b"\x12",
                b"\x1a",
            ):
                return depth
    except wire.Malformed:
        pass
    return None


def is_hlo_proto(head: bytes) -> bool:
    return module_depth(head) is not None


def _text(head: bytes) -> str:
    text = decode(head)
    return "" if re.search(r"[\0-\x06\x10-\x19]", text[:2000]) else text


def is_trace_json(head: bytes) -> bool:
    text = _text(head)
    if '"nbformat"' in text or '"cell_type"' in text:
        return False
    marked = '"traceEvents"' in text or '"ph"' in text
    return marked and bool(re.search(JSON_START, json_text(text)))


def json_text(text: str) -> str:
    """Without what a log put on each line, if that keeps it from being JSON."""
    if "\x1b" not in text and re.search(JSON_START, text):
        return text
    return unlogged(text, r'\{[^{}]{0,400}?"(?:traceEvents|displayTimeUnit)"')


def is_hlo_text(head: bytes) -> bool:
    text = _text(head)
    return not text.lstrip().startswith("{") and bool(
        re.search(MODULE_START, text) or re.search(_ENTRY, text)
    )


def is_assignment_text(head: bytes) -> bool:
    return _text(head).lstrip().startswith(ASSIGNMENT_START)


def is_text(head: bytes) -> bool:
    return bool(_text(head))


def went_through_text(head: bytes) -> bool:
    """A protobuf whose high bytes became U+FFFD or two bytes, or whose newlines became CRLF."""
    if not head.startswith((b"\r\n", b"\n")):
        return False
    if head[1:2] in (b"\xc2", b"\xc3") and len(head) > 200:
        changed = "\ufffd" not in head.decode(errors="replace")[:-1]
    else:
        changed = head.startswith(b"\r") or head.count(_REPLACEMENT) > len(head) // 200
    return changed and (not _text(head) or _REPLACEMENT in head[:16])


def diagnose(head: bytes) -> str:
    """Why a file that no reader takes cannot be opened, to follow its path."""
    if not head.strip():
        return (
            "is empty. JAX leaves an empty .xplane.pb when a trace passes protobuf's limit of "
            "2 GB, or when the process ends before the trace is written. Trace fewer steps, and "
            "set python_tracer_level=0 in jax.profiler.ProfileOptions."
        )
    if went_through_text(head):
        return (
            "is damaged: it is a binary file that went through a text conversion (to UTF-8, or "
            "of its line endings), which cannot be undone. Copy the original again, as binary."
        )
    text = _text(head).lstrip()
    if text.startswith("version https://git-lfs"):
        return "is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it."
    if re.match(r"<(!doctype|html)", text, re.IGNORECASE):
        return (
            "is a web page. If it is an exported report, open it in a browser; if it was meant to "
            "be a download, fetch the raw file."
        )
    if re.search(r"stablehlo\.|^module @", text, re.MULTILINE) or head.startswith(b"ML\xefR"):
        return (
            "is StableHLO, which XLA has not compiled yet. Save the HLO in its place: "
            "jax.jit(f).lower(*args).compile().as_text()."
        )
    if head.startswith((b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")) or compression(head):
        return (
            "is packed with zstd, 7-Zip or RAR, or compressed twice. Unpack it, and load the file "
            "or folder inside."
        )
    if head.startswith(b"PAR1"):
        return "is a Parquet table. If nsys-jax wrote it, load the whole archive or its folder."
    if head.startswith(b"NVIDIA Tegra Profiler Report"):
        return (
            "is a report of Nsight Systems, which only that can read. Run your script with "
            "`nsys-jax python ...` in place of `nsys profile`, and load the .zip that it writes."
        )
    return f"is not in a format that can be opened. {FORMATS}"
