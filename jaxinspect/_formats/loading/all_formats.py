"""The formats that are known by their content. The first that takes a file reads it."""

from jaxinspect._formats.hlo.module_files import HLO_PROTO, HLO_TEXT
from jaxinspect._formats.memory_profile import MEMORY_PROFILE
from jaxinspect._formats.saved.report_file import SAVED
from jaxinspect._formats.trace.to_recording import TRACE_JSON, XSPACE

FORMATS = (
    SAVED,
    XSPACE,
    MEMORY_PROFILE,
    HLO_PROTO,
    TRACE_JSON,
    HLO_TEXT,
)
