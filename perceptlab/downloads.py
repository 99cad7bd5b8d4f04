"""Fetching public files and archives into the cache, once."""

import io
import json
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from perceptlab.console import console, say
from perceptlab.errors import UserError
from perceptlab.storage import made_once

USER_AGENT = "perceptlab (research data downloader)"  # Zenodo refuses that of an HTTP library
ZENODO_FILE = re.compile(r"(?P<site>\w+://[^/]+)/records?/(?P<record>\d+)/files/(?P<name>[^/?]+)")
MESSAGE = re.compile(rb'(\xef\xbb\xbf)?\s*(\Z|<[!?a-zA-Z]|[\[{]\s*["{}\]])')  # none, markup, JSON
SPLIT_ZIP_MARK = b"PK\x07\x08"


def download(
    url: str,
    target: Path,
    sha256: str | None = None,
    is_whole: Callable[[Path], bool] = Path.is_file,
) -> Path:
    """Fetch a file, and keep it only if all of it came.

    Args:
        sha256: The checksum, or only its first digits, as publishers often give it.
        is_whole: What judges the file if there is no checksum.
    """

    def fetch(file: Path) -> None:
        _fetch(url, sha256, file)
        if not (sha256 or is_whole(file)):
            raise UserError(f"{url} gave a part of the file, or something else.")

    return made_once(target, fetch, _holds_something)


def download_archive(url: str, target: Path, sha256: str | None = None) -> Path:
    """Fetch a tar archive and unpack it as the folder `target`."""

    def unpack(folder: Path) -> None:
        folder.mkdir()
        archive = folder / ".archive"
        _fetch(url, sha256, archive)
        say("Unpacking")
        try:
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(f"{url} is not a usable archive: {error}") from error
        archive.unlink()

    return made_once(target, unpack, _holds_something)


def download_zip(urls: Sequence[str], target: Path) -> Path:
    """Fetch a zip archive, or the parts of a split one, and unpack it as the folder `target`."""
    parts = target.with_name(f".parts-{target.name}")  # each is kept until all are unpacked

    def chunks() -> Iterator[bytes]:
        for file in [download(url, parts / str(number)) for number, url in enumerate(urls)]:
            with file.open("rb") as part:
                if file.name != "0" or part.read(4) != SPLIT_ZIP_MARK:
                    part.seek(0)
                yield from iter(partial(part.read, 2**16), b"")

    def unpack(folder: Path) -> None:
        from stream_unzip import UnzipError, stream_unzip  # zipfile reads no split archive

        folder.mkdir()
        try:
            for name, _, content in stream_unzip(chunks()):
                path = folder / os.fsdecode(name)
                if not path.resolve().is_relative_to(folder.resolve()):
                    raise UnzipError(f"{name!r} lies outside of it")
                path.parent.mkdir(parents=True, exist_ok=True)
                with Path(os.devnull if name.endswith(b"/") else path).open("wb") as file:
                    file.writelines(content)
        except UnzipError as error:
            shutil.rmtree(parts)
            raise UserError(f"{urls[-1]} is not a usable archive: {error!r}") from error

    made_once(target, unpack, _holds_something)
    shutil.rmtree(parts, ignore_errors=True)
    return target


def _holds_something(path: Path) -> bool:
    """An empty file or folder, as a failed download may have left, does not count as made."""
    return any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size > 0


def _fetch(url: str, sha256: str | None, target: Path) -> None:
    import pooch

    say(f"Downloading {url}")
    kind, checksum = ("sha256", sha256) if sha256 else ("md5", _zenodo_md5(url))
    try:
        _get(url, target, progressbar=console.is_terminal)
    except OSError as error:
        raise UserError(f"Could not download {url}: {error}") from error
    if checksum and pooch.file_hash(target, kind).startswith(checksum):
        return
    with target.open("rb") as file:
        if MESSAGE.match(file.read(200)):
            raise UserError(f"{url} gave a web page, a message or nothing instead of the file.")
    if checksum:
        raise UserError(f"The download of {url} does not have its published checksum.")


def _get(url: str, target: Path | io.BytesIO, progressbar: bool = False) -> None:
    """Write the body of a reply, which must have status 200 and the length that it announces."""
    import pooch

    def check(reply: Any, **_: object) -> None:
        if reply.status_code != HTTPStatus.OK and not reply.is_redirect:
            raise OSError(f"the server answered {reply.status_code} {reply.reason}.")

    options = {"headers": {"User-Agent": USER_AGENT}, "hooks": {"response": check}}
    pooch.HTTPDownloader(progressbar, chunk_size=2**20, **options)(url, target, None)


def _zenodo_md5(url: str) -> str | None:
    """The checksum that a Zenodo record publishes for a file, if the URL is that of one."""
    if not (found := ZENODO_FILE.match(url)):
        return None
    try:
        _get("{site}/api/records/{record}".format_map(found), record := io.BytesIO())
        listed = {file["key"]: file["checksum"] for file in json.loads(record.getvalue())["files"]}
        return listed[found["name"]].removeprefix("md5:")
    except (OSError, ValueError, KeyError, TypeError):
        say("Zenodo gave no checksum, so only the archive's own are checked.")
        return None
