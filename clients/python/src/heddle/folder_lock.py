"""The lock that the `heddle` command takes on a context's folder: `lockFolder` in services/node/data-folder.ts."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """The lock is a series of numbered symbolic links, and the highest names the process that holds it."""
    folder = root / "lock"
    folder.mkdir(mode=0o700, exist_ok=True)
    while (number := _take(folder)) is None:
        time.sleep(0.05)
    try:
        yield
    finally:
        (folder / str(number + 1)).symlink_to("null")


def _take(folder: Path) -> int | None:
    numbers = [int(path.name) for path in folder.iterdir() if path.name.isdigit()]
    last = max(numbers, default=0)
    try:
        holder = json.loads(str((folder / str(last)).readlink())) if last else None
        if holder and _birth_of(holder["pid"]) == holder["birth"]:
            return None
        (folder / str(last + 1)).symlink_to(json.dumps({"pid": os.getpid(), "birth": _birth_of(os.getpid())}))
    except (FileExistsError, FileNotFoundError):
        return None  # Another process came first.
    for number in numbers:
        if number < last:
            (folder / str(number)).unlink(missing_ok=True)
    return last + 1


def _birth_of(pid: int) -> str | None:
    """Tells a process from a later one with the same pid. None if it is gone."""
    with suppress(OSError):
        if not Path("/proc/self/stat").exists():
            os.kill(pid, 0)
            return ""
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
        if fields[0] != "Z":
            return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {fields[19]}"
    return None
