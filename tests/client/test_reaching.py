"""A lab behind TLS, or behind a proxy that answers for it."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from checkfarm_client import Lab
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.reaching import not_from_a_lab
from checkfarm_worker.agent.lab import LabLink


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(413)

    def do_DELETE(self):
        self.do_GET()


@pytest.mark.parametrize(
    "call", [lambda url: Lab(url, "t").devices(), lambda url: LabLink(url, "t").leave("w")]
)
def test_a_private_ca_is_asked_for_and_then_trusted_on_loopback_too(tmp_path, monkeypatch, call):
    pem, key = tmp_path / "ca.pem", tmp_path / "key"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem, key)
    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for file, words in (("", "private CA"), (key, "no certificate"), (pem, "limits uploads")):
            monkeypatch.setenv("SSL_CERT_FILE", str(file))
            with pytest.raises(CheckfarmError, match=words):
                call(f"https://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_a_redirect_names_the_address_to_use():
    moved = httpx.Response(301, headers={"Location": "https://lab.example.com/api/v1/devices"})
    with httpx.Client(transport=httpx.MockTransport(lambda _: moved)) as client:
        response = client.get("http://lab.example.com/api/v1/devices")
    assert "to https://lab.example.com: put" in not_from_a_lab("http://lab.example.com", response)
