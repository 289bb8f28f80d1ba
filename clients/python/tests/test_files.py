import io
import os
import tarfile

import pytest
from conftest import cli

from heddle.outputs import unpack


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def listing(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_upload_holds_what_the_command_line_would_send(client, tmp_path):
    ignored = ["a.log", "build/x", "sub/secret", "above.tmp", "sub/build/y"]
    sent = ["keep.log", "data/set", "secret", "sub/ü b.txt"]
    write(tmp_path, {".git/HEAD": b"", ".gitignore": b"*.tmp\n", "work/big": bytes(200_000)})
    write(tmp_path / "work", dict.fromkeys(ignored + sent, b"x"))
    rules = {".gitignore": b"\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\r\ndata/\r\n", "sub/.gitignore": b"/secret"}
    write(tmp_path / "work", {**rules, ".heddleignore": "!data/\n".encode("utf-16"), "run": b"find . ! -type d | sort"})
    (tmp_path / "work/run").chmod(0o755)
    (tmp_path / "work/link").symlink_to("/etc")
    os.mkfifo(tmp_path / "work/pipe")

    found = client.submit("./run", upload="work").check().logs()
    assert {line[2:] for line in found.splitlines()} == {*sent, *rules, ".heddleignore", "run", "link", "big"}
    assert found == cli("run", "--quiet", "--upload", "work", "--", "sh", "run")
    first = client.upload("work")
    (tmp_path / "work/secret").write_text("edited")
    assert [old == new for old, new in zip(first, client.upload("work"), strict=True)] == [False, True]


def test_fetch_lays_outputs_out_as_the_command_line_does_and_overwrites_nothing(client, tmp_path):
    command = "mkdir out; echo $HEDDLE_INDEX > out/n; echo no > other"
    requests = [{"id": "many", "count": 2}, {"id": "one"}, {"id": "none", "outputs": []}]
    job = client.submit_job({"requests": [{"command": command, "outputs": ["out"], **each} for each in requests]})
    assert len(job.check().fetch("python")) == 3
    cli("fetch", job.id, "cli")
    expected = {"many/0/out/n": b"0\n", "many/1/out/n": b"1\n", "one/out/n": b"0\n"}
    assert listing(tmp_path / "python") == listing(tmp_path / "cli") == expected

    write(tmp_path, {"mine/out/n": b"mine"})
    with pytest.raises(FileExistsError, match="force"):
        job.fetch("mine", request="many", index=1)
    assert listing(tmp_path / "mine") == {"out/n": b"mine"}
    job.fetch("mine", request="many", index=1, force=True)
    job.fetch("mine", request="many", index=1)
    assert listing(tmp_path / "mine") == {"out/n": b"1\n"}


def test_forged_outputs_write_nothing_outside_the_folder(tmp_path):
    write(tmp_path, {"outside/file": b"mine"})
    entries = [
        ("../outside/file", tarfile.REGTYPE, ""),
        (f"{tmp_path}/outside/file", tarfile.REGTYPE, ""),
        ("up", tarfile.SYMTYPE, "../outside"),
        ("absolute", tarfile.SYMTYPE, f"{tmp_path}/outside"),
        ("climb", tarfile.SYMTYPE, "here/../outside"),
        ("hard", tarfile.LNKTYPE, "../outside/file"),
        ("pipe", tarfile.FIFOTYPE, ""),
        ("here", tarfile.SYMTYPE, "."),
        ("here/up", tarfile.SYMTYPE, ".."),
        ("good", tarfile.REGTYPE, ""),
    ]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            tar.addfile(entry)
    archive.seek(0)
    with pytest.warns(UserWarning, match="left out") as warned:
        unpack(archive, tmp_path / "inside")
    assert len(warned) == 8
    assert sorted(path.name for path in (tmp_path / "inside").iterdir()) == ["good", "here"]
    assert listing(tmp_path / "outside") == {"file": b"mine"}
