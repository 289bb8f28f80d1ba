"""HyperQueue from its makers' wheel, which has the real server and worker but no `hq` program.

Usage: hyperqueue_peer.py serve CORES | submit COUNT, both in one folder.
"""

import signal
import sys
from pathlib import Path

from hyperqueue import Client, Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

action, number = sys.argv[1], int(sys.argv[2])
folder = str(Path("server").resolve())
if action == "serve":
    with LocalCluster(folder, WorkerConfig(cores=number)):
        print("ready", flush=True)
        signal.pause()
else:
    client = Client(folder)
    job = Job()
    for _ in range(number):
        # By default, each task has a file for each of its two streams.
        job.program(["true"])
    sys.exit(0 if client.wait_for_jobs([client.submit(job)]) else "a task failed")
