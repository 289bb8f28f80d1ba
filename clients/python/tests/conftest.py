"""The tests run against a real `heddle dev`, from the checkout's build."""

import os
import subprocess
import time
from pathlib import Path

import pytest

import heddle

ROOT = Path(__file__).parents[3]
HEDDLE = ["node", str(ROOT / "dist/cli/main.js")]
EXAMPLES = ROOT / "examples"


class Dev:
    def __init__(self, folder, *flags):
        self.folder = folder
        self.flags = flags
        self.start()

    def start(self):
        command = [*HEDDLE, "dev", "--data", str(self.folder), "--port", "0", *self.flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        self.url = self.process.stdout.readline().removeprefix("Heddle is ready at ").strip()
        assert self.url.startswith("http://127.0.0.1:")
        self.token = (self.folder / "token").read_text().strip()

    def stop(self):
        self.process.terminate()
        self.process.communicate()


def cli(*args):
    return subprocess.run([*HEDDLE, *map(str, args)], stdout=subprocess.PIPE, text=True, check=True).stdout


def until(condition):
    """The test's own time limit ends the wait."""
    while not (value := condition()):
        time.sleep(0.05)
    return value


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Nothing may lead a test to a cluster of the person who runs it.
        for name in [name for name in os.environ if name.startswith("HEDDLE_")]:
            patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        # Node.js parses these certificates at every start.
        patch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        # Containers mostly wait, so the nodes may offer more than is there.
        dev = Dev(tmp_path_factory.mktemp("dev"), "--nodes", "2", "--cpu", "8", "--memory", "8Gi")
        patch.setenv("HEDDLE_DATA", str(dev.folder))
        yield dev
        dev.stop()
        cli("verify", "--store", f"sqlite:{dev.folder}/log.db")


@pytest.fixture(autouse=True)
def client(dev, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with heddle.Client() as client:
        yield client
        for application in client.applications(state="LIVE"):
            client.job(application["id"]).kill().wait()
