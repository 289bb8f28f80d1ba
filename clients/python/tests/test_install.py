import shutil
import subprocess
import sys

from conftest import ROOT


def test_it_installs_from_a_git_url(tmp_path):
    """The other tests run what `make test` has installed by its path, with the extras."""
    shutil.copytree(ROOT / "clients/python", tmp_path / "repo/clients/python")
    git = ["git", "-C", "repo", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for args in (["init"], ["add", "."], ["commit", "-m", "all"]):
        subprocess.run([*git, *args], check=True)
    url = f"heddle[dask,snakemake] @ git+file://localhost{tmp_path}/repo#subdirectory=clients/python"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", "site", url], check=True)
    for name in ("heddle/py.typed", "heddle/run_calls.py", "snakemake_executor_plugin_heddle/__init__.py"):
        assert (tmp_path / "site" / name).is_file()
