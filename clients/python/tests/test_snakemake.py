import functools
import shutil
import signal
import subprocess
import sys
import time

import pytest
import snakemake.common.tests
from conftest import EXAMPLES, cli

from snakemake_executor_plugin_heddle import ExecutorSettings

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--executor", "heddle", "--jobs", "4", "--scheduler", "greedy"]


def spec_of(client, rule):
    return client.job(next(client.applications(search=rule))["id"]).status()["requests"][0]["spec"]


def test_the_example(client, tmp_path):
    shutil.copy(EXAMPLES / "snakemake/Snakefile", tmp_path)
    subprocess.run(SNAKEMAKE, check=True)
    assert (tmp_path / "total.txt").read_text() == "25\n"
    spec = spec_of(client, "square")
    assert (spec["size"]["cpuMilli"], spec["size"]["memoryMiB"], spec["timeLimitMs"]) == (2000, 477, 300_000)


def test_a_failing_rule_is_reported_with_its_output_and_the_others_go_on(tmp_path, monkeypatch):
    (tmp_path / "Snakefile").write_text("""
envvars: "PASSWORD"
rule all:
    input: "good", "bad", "refused"
rule good:
    output: "good"
    shell: "printenv PASSWORD > {output}"
rule bad:
    output: "bad"
    shell: "echo no $((6 * 7)) here >&2; exit 3"
rule refused:
    output: "refused"
    resources: heddle_queue="nowhere"
    shell: "touch {output}"
""")
    monkeypatch.setenv("PASSWORD", "it's $hunter2")
    result = subprocess.run([*SNAKEMAKE, "--keep-going"], capture_output=True, text=True)
    assert result.returncode == 1
    for text in ("Error in rule bad", "no 42 here", "heddle logs bad-", "Heddle did not take the job"):
        assert text in result.stderr
    assert (tmp_path / "good").read_text() == "it's $hunter2\n"
    assert "hunter2" not in cli("history", "--json")


def test_a_rule_asks_for_its_gpus_and_ctrl_c_kills_its_job(client, tmp_path):
    (tmp_path / "Snakefile").write_text("""
rule train:
    output: "model"
    resources: gpu=2, gpu_model="A100", heddle_where="os=linux", mem="2GiB", runtime="2h"
    shell: "touch {output}"
""")
    # A shell starts a background command with SIGINT ignored, and Snakemake would inherit that from the tests.
    as_on_a_terminal = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(SNAKEMAKE, stderr=subprocess.PIPE, text=True, preexec_fn=as_on_a_terminal) as process:
        try:
            line = next(line for line in process.stderr if line.endswith("on Heddle.\n"))
            # Snakemake drops a Ctrl-C that comes while it prints. It marks the output once that line is done.
            while not any(tmp_path.glob(".snakemake/incomplete/*")):
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
        finally:
            process.kill()
    status = client.job(line.split()[3]).status()
    spec = status["requests"][0]["spec"]
    assert (status["outcome"], spec["size"]["gpuMilli"], spec["timeLimitMs"]) == ("KILLED", 2000, 7_200_000)
    assert spec["size"]["memoryMiB"] in (2048, 2049)
    assert spec["where"] == "(os=linux) && (gpu.model=A100)"


@pytest.mark.slow
class TestSnakemakesOwn(snakemake.common.tests.TestWorkflowsLocalStorageBase):
    __test__ = True

    def get_executor(self):
        return "heddle"

    def get_executor_settings(self):
        return ExecutorSettings()
