"""Sends files to the gateway, as tar archives that a request's `upload` names."""

import codecs
import hashlib
import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from .connection import Connection
from .errors import HeddleError

# As in services/core/limits.ts.
MOST_BYTES = 8 * 2**30
MOST_FILES = 200_000

# Files below this size, such as source code, have an archive of their own, so an edit does not send the data again.
SMALL_FILE_BYTES = 128 * 1024
# In this order, so that `!data/` in the second sends what git leaves out.
IGNORE_FILES = (".gitignore", ".heddleignore")

Rules = list[tuple[Path, GitIgnoreSpec]]
"""The patterns of each folder's ignore files, the nearest folder first."""


def upload_folder(connection: Connection, folder: Path) -> list[str]:
    root = folder.resolve()
    if not root.is_dir():
        raise HeddleError("INVALID", f"cannot upload {folder}: it is not a folder")
    above = [rule for parent in _folders_above(root) for rule in _rules_in(parent)]
    small: dict[str, Path] = {}
    large: dict[str, Path] = {}
    total_bytes = 0
    # A folder that git ignores whole, such as build/, is meant when it is named.
    for path in _walk(root, [] if _is_ignored(above, root, is_folder=True) else above):
        size = path.lstat().st_size
        total_bytes += size
        (large if size >= SMALL_FILE_BYTES else small)[path.relative_to(root).as_posix()] = path
        if total_bytes > MOST_BYTES or len(small) + len(large) > MOST_FILES:
            limit = f"{MOST_BYTES // 2**30} GiB or {MOST_FILES:,} files"
            raise HeddleError("TOO_LARGE", f"{root} has more than {limit}; name some in .heddleignore")
    return [upload_files(connection, files) for files in ([small, large] if large else [small])]


def upload_files(connection: Connection, files: Mapping[str, bytes | Path]) -> str:
    """The archive has no times and no owners, so the same files are sent only once."""
    with tempfile.SpooledTemporaryFile(max_size=2**20) as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, source in files.items():
                _add(tar, tarfile.TarInfo(name), source)
        size = archive.tell()
        archive.seek(0)
        sha256 = hashlib.file_digest(archive, "sha256").hexdigest()

        def send() -> None:
            archive.seek(0)
            headers = {"content-type": "application/x-tar", "content-length": str(size)}
            connection.call_once("PUT", f"/v1/uploads/{sha256}", body=archive, headers=headers)

        if connection.call("POST", "/v1/uploads", body={"archives": [{"sha256": sha256, "bytes": size}]})["missing"]:
            connection.retrying(send)
    return f"sha256:{sha256}"


def _add(tar: tarfile.TarFile, entry: tarfile.TarInfo, source: bytes | Path) -> None:
    if isinstance(source, bytes):
        entry.size, entry.mode = len(source), 0o600
        tar.addfile(entry, io.BytesIO(source))
    elif source.is_symlink():
        entry.type, entry.linkname = tarfile.SYMTYPE, str(source.readlink())
        tar.addfile(entry)
    elif source.is_dir():
        entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        tar.addfile(entry)
    else:
        with source.open("rb") as content:
            status = os.fstat(content.fileno())
            entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & stat.S_IXUSR else 0o644
            tar.addfile(entry, content)


def _walk(folder: Path, outer: Rules) -> Iterator[Path]:
    """As in git, a link is never followed. Sockets, pipes and devices are left out."""
    rules = _rules_in(folder) + outer
    for path in sorted(folder.iterdir()):
        mode = path.lstat().st_mode
        if path.name == ".git" or _is_ignored(rules, path, stat.S_ISDIR(mode)):
            continue
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode) or stat.S_ISDIR(mode):
            yield path
        if stat.S_ISDIR(mode):
            yield from _walk(path, rules)


def _is_ignored(rules: Rules, path: Path, is_folder: bool) -> bool:
    """The nearest folder whose patterns say anything decides."""
    for folder, patterns in rules:
        verdict = patterns.check_file(path.relative_to(folder).as_posix() + ("/" if is_folder else "")).include
        if verdict is not None:
            return verdict
    return False


def _rules_in(folder: Path) -> Rules:
    lines = [line for name in IGNORE_FILES if (folder / name).is_file() for line in _lines_of(folder / name)]
    return [(folder, GitIgnoreSpec.from_lines(lines))] if lines else []


def _lines_of(path: Path) -> list[str]:
    """PowerShell's `>` writes UTF-16."""
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()


def _folders_above(root: Path) -> Iterable[Path]:
    """From the parent to the root of the git repository. None outside a repository."""
    for depth, folder in enumerate([root, *root.parents]):
        if (folder / ".git").exists():
            return root.parents[:depth]
    return []
