"""Where `buffer_line` was."""

from jaxinspect._analysis.memory.by_line import buffer_line as buffer_line
