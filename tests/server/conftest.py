import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest


class Server:
    def __init__(self, process, port):
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def call(self, route, body=None, **headers):
        """The status and the JSON of a GET, or with a body, of a POST."""
        connection = self.connect()
        try:
            sent = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request("GET" if body is None else "POST", route, sent, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()


@pytest.fixture(scope="session")
def serving():
    """Starts `hf-slu serve` on a free loopback port."""

    @contextmanager
    def start(*arguments, cwd=None, **environment):
        command = [sys.executable, "-m", "hf_slu", "serve", *map(str, arguments), "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=cwd, env={**os.environ, **environment}, **pipes) as process:
            try:
                line = process.stdout.readline()
                port = re.match(r"Serving on http://127\.0\.0\.1:(\d+)", line)
                assert port, line
                yield Server(process, int(port[1]))
            finally:
                process.kill()

    return start
