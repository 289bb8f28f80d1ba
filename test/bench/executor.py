"""`Executor.map` over 1,000 small calls on a `heddle dev`, beside 1,000 starts of Python, with one on each core."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import heddle

CALLS = 1000
CORES = len(os.sched_getaffinity(0))
HEDDLE = ["node", Path(__file__).parents[2] / "dist/cli/main.js"]


def bare_starts():
    with ThreadPoolExecutor(CORES) as threads:
        list(threads.map(lambda _: subprocess.run([sys.executable, "-c", "pass"], check=True), range(CALLS)))


def mapped(client, chunksize):
    with heddle.Executor(client=client) as executor:
        squares = list(executor.map(lambda n: n * n, range(CALLS), chunksize=chunksize))
    assert squares == [n * n for n in range(CALLS)]


def seconds_of(work, *args):
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder:
    command = [*HEDDLE, "dev", "--data", folder, "--port", "0", "--cpu", str(CORES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dev:
        try:
            dev.stdout.readline()
            client = heddle.Client(data=folder)
            bare = seconds_of(bare_starts)
            print(f"{CALLS} bare starts on {CORES} cores: {bare:.1f} s", flush=True)
            for chunksize in (None, 1):
                seconds = seconds_of(mapped, client, chunksize)
                print(f"map with chunksize={chunksize}: {seconds:.1f} s, {seconds / bare:.2f} times that", flush=True)
        finally:
            dev.terminate()
