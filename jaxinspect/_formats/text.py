"""Text as people save it: any byte order mark, any line ending, pasted from a log."""

import json
import re

_COLOUR = r"\x1b\[[0-9;]*m"
_LOG_PREFIX = (
    r"(?m)^(?:\d{4}-\d\d-\d\d[ T][\d:.,]+Z?: [IWEF] |[IWEF]\d{4} [\d:.]+ +\d+ )\S+:\d+\] ?"
)
"""Of absl and of TensorFlow's logging."""
_LONGEST_PREFIX = 200


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Any other byte becomes U+FFFD.

    JSON's rule for telling them apart holds for all text that begins with ASCII. A statistical
    guess would also cover legacy code pages, but it misreads valid UTF-8 that comes from a log.
    """
    return data.decode(json.detect_encoding(data), errors="replace")


def head_text(head: bytes) -> str:
    """The start of a file as text, or nothing if it is binary."""
    text = decode(head)
    return "" if re.search(r"[\0-\x06\x10-\x19]", text[:2000]) else text


def unquoted(text: str) -> str:
    """HLO that was pasted as the `repr` of a string, as a notebook shows it, with its line breaks
    back. `pprint` cuts such a string into a piece for each line. Other text is left as it is."""
    escaped_entry = "\\nENTRY " in text or "'ENTRY " in text or '"ENTRY ' in text
    if not escaped_entry or "\nENTRY " in text:
        return text
    joined = re.sub(r"""['"]\s*\n\s*b?['"]""", "", text)
    quoted = re.sub(r"""(?<=\\n)['"][^\n]*?(?=HloModule |$)""", "", joined, flags=re.MULTILINE)
    escaped = quoted[max(quoted.find("HloModule "), 0) :].encode("latin-1", "backslashreplace")
    return escaped.decode("unicode_escape", errors="replace")


def unlogged(text: str, landmark: str) -> str:
    """The text from the pattern `landmark` on, without what a log or terminal put on each line."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = re.sub(_COLOUR, "", text)
    if not (found := re.search(landmark, text)):
        return text
    at = found.start()
    prefix = text[text.rfind("\n", 0, at) + 1 : at]
    text = text[at:].replace("\xa0", " ")
    if prefix.strip():
        text = re.sub(_LOG_PREFIX, "", text)
    if prefix and len(prefix) <= _LONGEST_PREFIX:
        pieces = re.split(r"\d+", prefix.rstrip() or prefix)
        pattern = r"\d+".join(map(re.escape, pieces)) + " ?" * bool(prefix.strip())
        text = re.sub(f"(?m)^{pattern}", "", text)
    return text
