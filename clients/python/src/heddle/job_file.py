"""Fills in what a gateway cannot know of a job file: the folders that it names on this machine."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from .errors import HeddleError


def read_job_file(path: Path, upload: Callable[[Path], list[str]]) -> bytes:
    """Only those values are replaced, so the gateway reads all else as it was typed, and names the right lines."""
    content = path.read_bytes()
    if re.search(rb"^#SBATCH\s", content, re.MULTILINE):
        raise HeddleError("INVALID", f'{path} is a Slurm script; submit it with "heddle submit"')
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        # JSON may be indented with tabs, which PyYAML refuses. Spaces leave every value in its place.
        root = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
    except (UnicodeError, yaml.YAMLError, RecursionError):
        return content  # The gateway says what is wrong with it.
    folder = path.absolute().parent
    replacements: dict[tuple[int, int], object] = {}
    requests = _value_of(root, "requests")
    for request in requests.value if isinstance(requests, yaml.SequenceNode) else []:
        cwd, source = _value_of(request, "cwd"), _value_of(request, "upload")
        if isinstance(cwd, yaml.ScalarNode) and re.match(r"\.\.?(/|$)", cwd.value):
            replacements[_span_of(cwd)] = str((folder / cwd.value).resolve())
        if isinstance(source, yaml.ScalarNode) and _names_folder(source) and _span_of(source) not in replacements:
            replacements[_span_of(source)] = upload(folder / source.value)
    for (start, end), value in sorted(replacements.items(), reverse=True):
        anchor = re.match(r"(&\S+\s+)?", text[start:end])
        line_break = "\n" if text[start:end].endswith("\n") else ""
        text = f"{text[:start]}{anchor[0] if anchor else ''}{json.dumps(value)}{line_break}{text[end:]}"
    return text.encode()


def _names_folder(node: yaml.ScalarNode) -> bool:
    return node.value not in ("", "~", "null") and not node.value.startswith("sha256:")


def _span_of(node: yaml.Node) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index


def _value_of(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    return next((value for name, value in _entries(mapping, set()) if name == key), None)


def _entries(node: yaml.Node | None, seen: set[yaml.Node]) -> Iterator[tuple[object, yaml.Node]]:
    """A mapping's own entries, and then those that `<<` merges into it."""
    if not isinstance(node, yaml.MappingNode) or node in seen:
        return
    seen.add(node)
    yield from ((key.value, value) for key, value in node.value)
    for key, value in node.value:
        if key.value == "<<":
            for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                yield from _entries(merged, seen)
