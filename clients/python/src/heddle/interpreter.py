"""Which Python runs on a node, and which of this program's modules it has to be sent."""

import functools
import json
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def python_command(python: str | None) -> list[str]:
    """By default this program's own Python, or on a node that lacks it, one of the same version from its PATH."""
    if python:
        return [python]
    return ["sh", "-c", f'test -x "$0" && exec "$0" "$@"; exec python{VERSION} "$@"', sys.executable]


def own_module_files() -> dict[str, Path]:
    """The source files of the imported modules and packages that are not installed, by their path from the import root.

    These are the ones that a fresh interpreter would not find, such as those beside the script. A package with compiled
    parts is left out, because its sources alone would not work.
    """
    roots = {f"{Path(entry).absolute()}/" for entry in sys.path} - _installed_roots()
    files: dict[str, Path] = {}
    compiled = set()
    for name, module in sys.modules.copy().items():
        if not issubclass(type(module), ModuleType):
            continue
        # A lazily loaded module would load if it were asked for an attribute.
        file = object.__getattribute__(module, "__dict__").get("__file__")
        if not isinstance(file, str) or name == "__main__":
            continue
        if file.endswith(tuple(EXTENSION_SUFFIXES)):
            compiled.add(name.partition(".")[0])
        stem = name.replace(".", "/")
        if file.endswith(f"/{stem}.py") and file.removesuffix(f"{stem}.py") in roots:
            files[f"{stem}.py"] = Path(file)
        elif file.endswith(f"/{stem}/__init__.py") and file.removesuffix(f"{stem}/__init__.py") in roots:
            folder = Path(file).parent
            files |= {f"{stem}/{path.relative_to(folder)}": path for path in folder.rglob("*.py")}
    return {name: path for name, path in files.items() if name.partition("/")[0] not in compiled and path.is_file()}


@functools.cache
def _installed_roots() -> set[str]:
    script = "import sys; path = sys.path[1:]; del sys.path[0]; import json; print(json.dumps(path))"
    output = subprocess.run([sys.executable, "-E", "-c", script], capture_output=True, check=True).stdout
    return {f"{entry}/" for entry in json.loads(output.splitlines()[-1])}
