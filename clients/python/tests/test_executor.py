import concurrent.futures
import importlib
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from conftest import EXAMPLES, until

import heddle


def newest(client):
    return client.job(next(client.applications())["id"])


def test_the_example():
    output = subprocess.check_output([sys.executable, EXAMPLES / "python/functions.py"], text=True)
    assert output == "hi\nhi\n1229 primes below 10000\nZeroDivisionError: division by zero\n"


def test_a_closure_runs_in_a_container_with_the_options():
    suffix = "!"
    with heddle.Executor(cpu=0.5, memory="100Mi") as executor:
        assert isinstance(executor, concurrent.futures.Executor)
        futures = [executor.submit(lambda *, fn: os.environ[fn] + suffix, fn=name) for name in ("HEDDLE_CPU", "NONE")]
    assert futures[0].result() == "0.5!"
    assert isinstance(futures[1].exception(), KeyError)
    assert "in <lambda>" in str(futures[1].exception().__cause__)
    with pytest.raises(RuntimeError, match="shutdown"):
        executor.submit(print)


def test_map_is_one_request_whose_containers_share_the_calls(client, monkeypatch):
    monkeypatch.setattr("heddle.executor.FEWEST_CONTAINERS", 2)
    with heddle.Executor(2) as executor:
        assert list(executor.map(lambda a, b: a * b, range(1001), range(2000))) == [n * n for n in range(1001)]
        assert list(executor.map(abs, [])) == []
    [request] = newest(client).check().status()["requests"]
    assert (request["count"], request["spec"]["maxRunning"]) == (8, 2)


def test_large_arguments_go_only_to_the_containers_that_need_them(client):
    blobs = [bytes([n]) * 3_000_000 for n in range(3)]
    with heddle.Executor() as executor:
        results = list(executor.map(lambda blob: (blob, len(list(Path(".heddle/calls").iterdir()))), blobs))
    assert results == list(zip(blobs, [2, 2, 1], strict=True))


def test_what_cannot_be_pickled_fails_only_its_own_call():
    class Odd(Exception):
        def __init__(self, one, two):
            super().__init__(f"{one} {two}")

    def fail():
        raise Odd("very", "odd")

    with heddle.Executor() as executor:
        with pytest.raises(TypeError, match="pickle"):
            executor.submit(print, threading.Lock())
        lock, odd, exited = (
            executor.submit(lambda: threading.Lock()),
            executor.submit(fail),
            executor.submit(sys.exit, 4),
        )
    assert "pickle" in str(lock.exception())
    assert "Odd: very odd" in str(odd.exception())
    assert exited.exception().code == 4


def test_a_crash_keeps_the_results_before_it_and_is_retried_if_asked():
    with heddle.Executor() as executor:
        results = executor.map(lambda n: os._exit(7) if n == 1 else n, range(3), chunksize=3)
        assert next(results) == 0
        with pytest.raises(heddle.JobFailedError, match="status 7"):
            next(results)
    with heddle.Executor(retries=1) as executor:
        assert executor.submit(lambda: os.environ["HEDDLE_ATTEMPT"] == "2" or os._exit(1)).result()
    with pytest.raises(heddle.HeddleError, match="nowhere"):
        list(heddle.Executor(queue="nowhere").map(abs, [1]))
    with pytest.raises(heddle.JobFailedError, match="/no/python"):
        heddle.Executor(python="/no/python").submit(abs, 1).result()


def test_work_that_is_given_up_is_killed(client):
    with heddle.Executor() as executor, pytest.raises(ValueError, match="non-negative"):
        list(executor.map(time.sleep, [-1, 600]))
    assert newest(client).outcome == "KILLED"

    with pytest.raises(KeyboardInterrupt), heddle.Executor(1) as executor:
        running, waiting = executor.submit(time.sleep, 600), executor.submit(time.sleep, 600)
        until(lambda: list(client.applications(state="RUNNING")))
        raise KeyboardInterrupt
    assert waiting.cancelled()
    assert "KILLED" in str(running.exception())


def test_it_needs_neither_this_machines_files_nor_its_packages(tmp_path, monkeypatch):
    code = tmp_path / "code"
    (code / "shapes").mkdir(parents=True)
    (code / "shapes/__init__.py").write_text("class Square:\n    def __init__(self, side): self.side = side")
    (code / "shapes/late.py").write_text("SIDE = 3")
    (code / "maker.py").write_text(
        "import shapes\ndef make():\n  from shapes.late import SIDE\n  return shapes.Square(SIDE), open('note').read()"
    )
    (tmp_path / "data").mkdir()
    (tmp_path / "data/note").write_text("sent")
    monkeypatch.syspath_prepend(code)
    maker = importlib.import_module("maker")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    with heddle.Executor(python=str(tmp_path / "bare/bin/python"), upload="data") as executor:
        shutil.rmtree("data")
        square, note = executor.submit(maker.make).result()
    assert (type(square), square.side, note) == (maker.shapes.Square, 3, "sent")
