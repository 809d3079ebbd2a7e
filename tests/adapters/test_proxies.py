"""An API behind a proxy that the user's variables name."""

import socketserver
import threading

import pytest

from tests.support.turns import load

WELCOME = b"\x05\x00"
MODELS = b'HTTP/1.0 200 OK\r\n\r\n{"data": [{"id": "m1"}]}'


class Socks(socketserver.StreamRequestHandler):
    """Takes a SOCKS5 connection, and then answers as the API itself."""

    def handle(self):
        self.rfile.read(3)
        self.wfile.write(self.server.greeting)
        if self.server.greeting == WELCOME:
            header = self.rfile.read(5)
            self.server.hosts.append(self.rfile.read(header[-1] + 2)[:-2].decode())
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(MODELS)


@pytest.fixture
def proxy(monkeypatch):
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as server:
        server.greeting = WELCOME
        server.hosts = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.server_address[1]}")
        yield server
        server.shutdown()


@pytest.fixture
def api():
    return load("api", base_url="http://api.invalid/v1")


async def test_a_socks_proxy_is_used(api, proxy):
    assert await api.models() == ["m1"]
    assert proxy.hosts == ["api.invalid"]


async def test_a_proxy_that_does_not_speak_socks_is_reported(api, proxy):
    proxy.greeting = b"HTTP/1.0 400 Bad Request\r\n\r\n"
    assert (await api.diagnose()).state == "broken"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks://me:hunter2@127.0.0.1:1/"),
        ("ALL_PROXY", "socks4://127.0.0.1:1"),
        ("HTTPS_PROXY", "http://127.0.0.1:port"),
        ("SSL_CERT_FILE", "/no/such/file.pem"),
    ],
)
async def test_a_variable_that_cannot_be_used_is_named(variable, value, api, proxy, monkeypatch):
    monkeypatch.setenv(variable, value)
    status = await api.diagnose()
    assert status.state == "broken"
    assert variable in status.remedy
    assert "hunter2" not in status.remedy
