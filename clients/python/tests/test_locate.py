import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import ROOT, cli

import heddle
from heddle.folder_lock import locked


@pytest.fixture(autouse=True)
def config(client, tmp_path, monkeypatch):
    monkeypatch.delenv("HEDDLE_DATA")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "heddle"


def user_of(client):
    return client.get("/v1/tokens/self")["user"]


def test_it_chooses_the_cluster_and_the_token_as_the_command_line_does(dev, monkeypatch):
    with pytest.raises(heddle.HeddleError, match="heddle dev"):
        heddle.Client()
    with pytest.raises(heddle.HeddleError, match="a token is needed"):
        heddle.Client(dev.url)
    owner = user_of(heddle.Client(data=dev.folder))
    ada, bob = (cli("token", "issue", "--key", dev.folder / "key", "--user", user).strip() for user in ("ada", "bob"))
    cli("context", "add", "lab", dev.url, "--token", ada)
    assert user_of(heddle.Client(context="lab")) == user_of(heddle.Client(f"{dev.url}/")) == "ada"
    cli("context", "use", "lab")
    assert user_of(heddle.Client()) == "ada"
    with pytest.raises(heddle.HeddleError, match="there are dev, lab"):
        heddle.Client(context="../lab")

    monkeypatch.setenv("HEDDLE_URL", dev.url)
    monkeypatch.setenv("HEDDLE_TOKEN", f"{bob}\n")
    assert user_of(heddle.Client()) == json.loads(cli("whoami", "--json"))["user"] == "bob"
    assert user_of(heddle.Client(context="lab")) == "ada"
    assert user_of(heddle.Client(data=dev.folder)) == owner
    with pytest.raises(heddle.HeddleError) as raised:
        user_of(heddle.Client(token="wrong"))
    assert raised.value.reason == "UNAUTHENTICATED"
    with pytest.raises(heddle.HeddleError, match="not an address"):
        heddle.Client("heddle.example.org")


class GatewayDouble(BaseHTTPRequestHandler):
    """Renews each session's secret once, as a strict provider does, and tells callers their own token."""

    def do_POST(self):
        secret = json.loads(self.rfile.read(int(self.headers["content-length"])))["renewal"]
        is_fresh = secret not in self.server.used
        self.server.used.append(secret)
        session = {"token": f"token-{len(self.server.used)}", "lifetimeMs": 3_600_000, "renewal": f"{secret}+"}
        self.answer(*((200, session) if is_fresh else (401, {"reason": "UNAUTHENTICATED", "message": "used twice"})))

    def do_GET(self):
        self.answer(200, {"user": self.headers["authorization"]})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_clients_renew_a_session_once_between_them_and_save_it(config):
    with ThreadingHTTPServer(("127.0.0.1", 0), GatewayDouble) as server:
        server.used = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        credentials = {"token": "old", "renewal": {"secret": "s", "dueAtMs": 1, "expiresAtMs": 2}}
        saved = json.dumps({"url": f"http://127.0.0.1:{server.server_port}", "ca": None, "credentials": credentials})
        path = config / "contexts/lab/context.json"
        path.parent.mkdir(parents=True)
        path.write_text(saved)

        clients = [heddle.Client(context="lab") for _ in range(8)]
        with ThreadPoolExecutor(8) as threads:
            assert set(threads.map(user_of, clients)) == {"Bearer token-1"}
        assert server.used == ["s"]
        assert json.loads(path.read_text())["credentials"]["renewal"]["secret"] == "s+"
        assert path.stat().st_mode & 0o777 == 0o600

        path.write_text(saved)
        with pytest.raises(heddle.HeddleError, match=r"session has ended .*heddle login"):
            user_of(heddle.Client(context="lab"))
        server.shutdown()


def test_the_lock_is_the_command_lines(tmp_path):
    module = (ROOT / "dist/node/data-folder.js").as_uri()
    script = f"(await import('{module}')).lockFolder('.', 'command'); console.log('held'); process.stdin.resume()"
    command = ["node", "--input-type=module", "-e", script]
    with locked(tmp_path):
        assert "another command" in subprocess.run(command, input="", capture_output=True, text=True).stderr

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        events = []
        threading.Timer(0.2, lambda: (events.append("killed"), holder.kill())).start()
        with locked(tmp_path):
            assert events == ["killed"]
