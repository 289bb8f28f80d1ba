import json
import os
import pickle
from datetime import datetime, timedelta

import pytest
from conftest import Dev, cli

import heddle


def test_a_job_runs_and_its_logs_come_in_the_order_of_the_indexes(client):
    assert client.submit(["echo", "hi"], count=4, cpu=2).wait().logs() == "hi\n" * 4
    job = client.submit("printf $HEDDLE_INDEX; echo é$WHO >&2", count=12, cpu=0.5, env={"WHO": 1.5}).check()
    assert job.logs().split("\n") == [str(index) for index in range(12)]
    assert job.logs(index=3, stream="stderr") == "é1.5\n"
    assert json.loads(cli("status", job.id, "--json"))["outcome"] == job.outcome == "SUCCEEDED"


def test_options_are_the_keys_of_a_job_file(client):
    begin = datetime.now() + timedelta(hours=1)
    options = {"memory": "1Gi", "time_limit": timedelta(minutes=2), "max_per_node": 1, "indexes": range(1, 3)}
    job = client.submit(["true"], id="keys", name="Keys", priority=3, app_tags=["a"], begin=begin, count=5, **options)
    status = job.status()
    assert (job.id, status["name"], status["priority"], status["tags"]) == ("keys", "Keys", 3, ["a"])
    spec = status["requests"][0]["spec"]
    assert (spec["size"]["memoryMiB"], spec["timeLimitMs"], spec["maxPerNode"]) == (1024, 120_000, 1)
    assert status["withheld"] == 2
    assert job.why()
    with pytest.raises(TimeoutError):
        job.wait(0.05)
    assert job.kill().wait().outcome == "KILLED"


@pytest.mark.parametrize(
    ("options", "reason", "message"),
    [
        ({"memory": 512}, "INVALID", "needs a unit"),
        ({"memroy": "1Gi"}, "INVALID", "did you mean memory"),
        ({"queue": "nowhere"}, "BAD_QUEUE", "nowhere"),
        ({"after": "nothing"}, "UNKNOWN_APPLICATION", "nothing"),
        ({"upload": "missing"}, "INVALID", "not a folder"),
    ],
)
def test_a_mistake_is_named(client, options, reason, message):
    with pytest.raises(heddle.HeddleError, match=message) as raised:
        client.submit(["true"], **options)
    assert pickle.loads(pickle.dumps(raised.value)).reason == reason


def test_a_request_that_no_node_can_hold_warns(client):
    with pytest.warns(heddle.NeverFitsWarning, match="too few CPUs"):
        client.submit(["true"], cpu=1000)


def test_a_failure_is_raised_with_its_cause_and_stops_what_comes_after(client):
    failing = client.submit(r"printf 'no luck\033[2J' >&2; exit 3")
    skipped, cleanup = client.submit(["true"], after=failing), client.submit(["true"], after_any=[failing])
    with pytest.raises(heddle.JobFailedError, match=r"(?s)main\[0\].*status 3.*no luck\\x1b"):
        failing.check()
    assert (skipped.wait().outcome, skipped.containers(), cleanup.wait().outcome) == ("FAILED", [], "SUCCEEDED")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_job_file_names_folders_from_its_own(client, tmp_path, encoding, newline):
    folder = tmp_path / "my prøject"
    (folder / "src").mkdir(parents=True)
    (folder / "src/word").write_text("sent\n")
    text = """# 😀
x-here: &here {cwd: &folder ./src, env: {V: 1.10}}
requests:
  - {<<: *here, id: second, after: first, command: pwd; echo $V}
  - id: first
    upload: src  # a folder
    command: cat word
  - {id: third, cwd: *folder, command: pwd}
"""
    (folder / "job.yaml").write_text(text, encoding=encoding, newline=newline)
    assert client.submit_file(folder / "job.yaml").check().logs() == f"{folder}/src\n1.10\nsent\n{folder}/src\n"


def test_a_job_file_may_be_json_and_its_mistakes_keep_their_lines(client, tmp_path):
    job = {"requests": [{"id": "main", "cwd": ".", "command": ["pwd"]}]}
    (tmp_path / "job.json").write_text(json.dumps(job, indent="\t"))
    assert client.submit_file("job.json").check().logs() == client.submit_job(job).check().logs() == f"{tmp_path}\n"
    (tmp_path / "job.yaml").write_text("requests:\n  - id: main\n    cwd: .\n    command: pwd\n    cpus: 1\n")
    with pytest.raises(heddle.HeddleError, match=r"5.*cpus"):
        client.submit_file("job.yaml")


def test_a_job_in_a_folder_gets_the_active_environment(client, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    assert client.submit("echo $PATH", cwd=".").check().logs().startswith(f"{tmp_path}/bin{os.pathsep}")


def test_a_client_waits_through_a_restart_on_another_port(tmp_path):
    dev = Dev(tmp_path / "data")
    try:
        client = heddle.Client(data=dev.folder)
        job = client.submit(["true"], begin="in 1h")
        dev.stop()
        with pytest.raises(heddle.HeddleError, match="cannot reach"):
            heddle.Client(dev.url, dev.token).job(job.id).status()
        dev.start()
        assert job.kill().wait().outcome == "KILLED"
        assert client.url == dev.url
    finally:
        dev.stop()
