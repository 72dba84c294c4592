"""Text as people save it: any byte order mark, any line ending, pasted from a log."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COLOUR = r"\x1b\[[0-9;]*m"
_LOG_PREFIX = (
    r"(?m)^(?:\d{4}-\d\d-\d\d[ T][\d:.,]+Z?: [IWEF] |[IWEF]\d{4} [\d:.]+ +\d+ )\S+:\d+\] ?"
)
"""Of absl and of TensorFlow's logging."""
_LONGEST_PREFIX = 200


def decode(data: bytes) -> str:
    """UTF-8 unless a mark or the zero bytes say otherwise, and Windows-1252 if it isn't valid."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace").lstrip("\ufeff")
    head = data[:64]
    if len(head) > 8 and not any(head[1::2]) and all(head[::2]):
        return data.decode("utf-16-le", errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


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
