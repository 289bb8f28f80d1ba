import json
import os
import subprocess
import sys

import distributed
import pytest
from conftest import EXAMPLES, cli, until

import heddle
from heddle.dask import HeddleCluster

ANY_PORT = {"dashboard_address": "127.0.0.1:0"}


def live(client):
    return len(list(client.applications(state="LIVE")))


def test_the_example_adapts_and_leaves_nothing_behind(client):
    output = subprocess.check_output([sys.executable, EXAMPLES / "dask/squares.py"], text=True)
    assert output == "the sum of the first 100 squares is 328350\n"
    until(lambda: live(client) == 0)


def test_a_computation_goes_on_while_the_cluster_scales_up_and_down(client):
    with HeddleCluster(1, cpu=2, memory="1Gi", scheduler_options=ANY_PORT) as cluster, cluster.get_client() as dask:
        cluster.scale(cores=4)
        dask.wait_for_workers(2)
        workers = dask.scheduler_info()["workers"]
        assert [(each["nthreads"], each["memory_limit"]) for each in workers.values()] == [(2, 2**30)] * 2
        assert set(dask.run(lambda: os.environ["HEDDLE_APPLICATION"]).values()) == {job.id for job in cluster.jobs}
        # Scattered data cannot be computed again, so it is there later only if it was moved.
        parts = [dask.scatter(number, workers=[address]) for number, address in enumerate(workers, 20)]

        cluster.scale(1)
        until(lambda: live(client) == 1)
        assert dask.submit(sum, parts).result() == 41

        with pytest.raises((OSError, TypeError)):
            distributed.Client(cluster.scheduler_address, security=True, timeout=1)
        key = cluster.security.tls_worker_key.splitlines()[1]
        assert key not in json.dumps(cluster.jobs[0].status()) + cli("history", "--json")

        del parts
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        until(lambda: live(client) == 0)


def test_a_worker_that_cannot_start_is_reported_and_a_mistake_is_raised(caplog):
    with HeddleCluster(1, python="/no/python", retries=0, scheduler_options=ANY_PORT) as cluster:
        until(lambda: "/no/python" in caplog.text and not cluster.workers)
    with pytest.raises(heddle.HeddleError, match="nowhere"):
        HeddleCluster(1, queue="nowhere", scheduler_options=ANY_PORT)


@pytest.mark.slow
def test_a_worker_comes_back_after_its_node_is_drained():
    with HeddleCluster(1, scheduler_options=ANY_PORT) as cluster, cluster.get_client() as dask:
        node = dask.submit(os.getenv, "HEDDLE_NODE", pure=False).result()
        try:
            cli("drain", node, "--deadline", "0")
            until(lambda: cluster.jobs[0].containers()[0]["node"] != node)
            assert dask.submit(os.getenv, "HEDDLE_NODE", pure=False).result() != node
        finally:
            cli("undrain", node)


@pytest.mark.slow
def test_the_workers_of_a_program_that_was_killed_end_by_themselves(client):
    script = """
import os, heddle.dask
heddle.dask.HeddleCluster(1, retries=0, scheduler_options={"dashboard_address": "127.0.0.1:0"}).wait_for_workers(1)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert client.job(next(client.applications())["id"]).wait().outcome != "KILLED"
