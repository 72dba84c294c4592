"""Archives, unpacked into temporary folders that last as long as one load."""

from contextlib import ExitStack
from pathlib import Path

from jaxinspect._formats.loading.unpack import ExpansionLimit, Wanted, extract
from jaxinspect._formats.nsys.layout import traces_in


class Unpacker(ExitStack):
    """Closing it removes its folders."""

    def __init__(self, wanted: Wanted) -> None:
        super().__init__()
        self._wanted = wanted
        self._unpacked: dict[Path, tuple[Path, ExpansionLimit]] = {}
        """For each folder: the archive that it stands for, and what that may still expand to."""

    def unpack(self, archive: Path) -> Path:
        """Returns the folder. An archive of one folder gives that folder."""
        outer = (left for at, (_, left) in self._unpacked.items() if archive.is_relative_to(at))
        limit = next(outer, None) or ExpansionLimit(archive)
        folder = extract(archive, limit, self._wanted, self)
        self._unpacked[folder] = archive, limit
        while not traces_in(folder) and len(inside := list(folder.iterdir())) == 1:
            if not inside[0].is_dir():
                break
            folder = inside[0]
        return folder

    def named(self, text: str) -> str:
        """A message, with each temporary folder replaced by the path of its archive."""
        for folder, (archive, _) in reversed(self._unpacked.items()):
            text = text.replace(str(folder), str(archive))
        return text
