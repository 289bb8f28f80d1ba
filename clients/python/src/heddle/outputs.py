"""Unpacks outputs, which a node or a container may have forged. Nothing is written outside the folder."""

import filecmp
import os
import shutil
import tarfile
import warnings
from pathlib import Path, PurePosixPath
from typing import IO


def unpack(archive: IO[bytes], folder: Path) -> None:
    """`folder` is new, and nothing else writes to it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not archive.read(1):
        return
    archive.seek(0)
    with tarfile.open(fileobj=archive, mode="r:") as tar:
        for entry in tar:
            if problem := _place(tar, entry, folder):
                warnings.warn(f"the output {entry.name!r} is left out: {problem}", stacklevel=3)


def _place(tar: tarfile.TarFile, entry: tarfile.TarInfo, folder: Path) -> str | None:
    name = PurePosixPath(entry.name)
    if name.is_absolute() or ".." in name.parts:
        return "its name leads out of the folder"
    for parent in reversed((name / "_").parents if entry.isdir() else name.parents):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return f"{parent} is not a folder"
        (folder / parent).mkdir(exist_ok=True)
    if entry.isdir():
        return None
    path = folder / name
    if os.path.lexists(path):
        return "its name is taken"
    if entry.issym():
        if not _stays_inside(PurePosixPath(entry.linkname), depth=len(name.parts) - 1):
            return f"it is a link to {entry.linkname!r}, outside the folder"
        path.symlink_to(entry.linkname)
    elif entry.islnk():
        original = (folder / entry.linkname).resolve()
        if not (original.is_relative_to(folder.resolve()) and original.is_file()):
            return f"it is a link to {entry.linkname!r}, which is not among the outputs"
        path.hardlink_to(original)
    elif entry.isfile() and (content := tar.extractfile(entry)):
        path.touch(0o777 if entry.mode & 0o100 else 0o666)
        with path.open("wb") as target:
            shutil.copyfileobj(content, target)
        os.utime(path, (entry.mtime, entry.mtime))
    else:
        return "it is not a file, a folder or a link"
    return None


def _stays_inside(target: PurePosixPath, depth: int) -> bool:
    """A `..` after a name could climb from wherever another link leads, so all must come first."""
    climbs = target.parts.count("..")
    return not target.is_absolute() and climbs <= depth and ".." not in target.parts[climbs:]


def move_into(source: Path, target: Path, overwrite: bool) -> list[Path]:
    """Moves all of `source`, or nothing if some of it is in conflict. Gives the files and links in their new places."""
    names = [
        Path(folder, child).relative_to(source)
        for folder, folders, files in os.walk(source)
        for child in sorted(folders + files)
    ]
    for name in names:
        new, present = source / name, target / name
        if not os.path.lexists(present):
            continue
        if _is_folder(new) != _is_folder(present):
            raise FileExistsError(f"nothing was fetched, because a folder and a file would both be {present}")
        if not (_is_folder(new) or overwrite or _is_same(new, present)):
            raise FileExistsError(f"nothing was fetched, because it would overwrite {present}; pass force=True")
    moved = []
    for name in names:
        if _is_folder(source / name):
            (target / name).mkdir(exist_ok=True)
        else:
            moved.append((source / name).replace(target / name))
    return moved


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)
