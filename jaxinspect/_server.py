"""The Jupyter Server extension that lets JupyterLab open saved reports, traces and archives."""

import asyncio
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from jaxinspect._errors import Error, describe

if TYPE_CHECKING:
    from jaxinspect._analysis.analysis import Analysis

_OPEN_FILES = 3

_worker = ThreadPoolExecutor(1, "jaxinspect")
_opened: "OrderedDict[tuple[Path, str], Analysis]" = OrderedDict()
_VERSION_HEADER = "X-Jaxinspect-Version"


def _version(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"


def _read_chunk(path: Path, name: str, version: str | None) -> tuple[str, bytes | None]:
    """A view asks for the version that its first chunk came from, so it never mixes two files."""
    # The server starts without NumPy and the analyses; they come with the first file.
    from jaxinspect._analysis.analysis import Analysis
    from jaxinspect._formats.loading.load import load
    from jaxinspect._views.chunks.index import chunk

    key = (path, version := version or _version(path))
    if key not in _opened:
        _check_unchanged(path, version)
        recording = load([path])
        _check_unchanged(path, version)
        _opened[key] = Analysis(recording)
    _opened.move_to_end(key)
    while len(_opened) > _OPEN_FILES:
        _opened.popitem(last=False)
    return version, chunk(_opened[key], name)


def _check_unchanged(path: Path, version: str) -> None:
    if _version(path) != version:
        raise Error(
            f"{path.name} has changed since it was opened. To see the new file, reload it from "
            "disk in the File menu."
        )


class ChunkHandler(APIHandler):
    auth_resource = "contents"

    @web.authenticated
    @authorized
    async def get(self) -> None:
        path = self._inside_root(self.get_query_argument("path", strip=False))
        name = self.get_query_argument("name")
        asked = self.get_query_argument("version", None)
        try:
            version, data = await asyncio.get_running_loop().run_in_executor(
                _worker, _read_chunk, path, name, asked
            )
        except (Error, OSError) as error:
            self._refuse(422, str(error) if isinstance(error, Error) else describe(error))
            return
        self.set_header("Cache-Control", "no-store")
        self.set_header(_VERSION_HEADER, version)
        if data is None:
            self.set_status(204)
        self.finish(data, set_content_type="application/octet-stream")

    def _refuse(self, status: int, message: str) -> None:
        self.set_status(status)
        self.finish({"message": message})

    def _inside_root(self, relative: str) -> Path:
        """Links are followed first, so one that leads out of the root is refused too."""
        manager = self.contents_manager
        try:
            root = Path(manager.root_dir).resolve()
            path = (root / relative.lstrip("/")).resolve()
            hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if path.is_file() and (manager.allow_hidden or not hidden):
                return path
        except (OSError, RuntimeError, ValueError):
            pass
        raise web.HTTPError(
            404,
            "There is no such file inside the server's root folder. "
            "For a file elsewhere, or behind a link, use `jaxinspect.load(path)` in a notebook.",
        )


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    route = url_path_join(server.web_app.settings["base_url"], "jaxinspect", "chunk")
    server.web_app.add_handlers(".*$", [(route, ChunkHandler)])
