import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from hf_slu.assistant.server.app import create_app
from hf_slu.assistant.server.running import configured_server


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


@pytest.fixture
def serving_here():
    """Serves a tagger from a thread of this process, so that a test can shorten the limits and watch the work."""
    started = []

    def start(tagger, token=None, **options):
        app = create_app(tagger, "bot", token, **options)
        listener, server = socket.create_server(("127.0.0.1", 0)), configured_server(app)
        started.append((server, thread := threading.Thread(target=server.run, args=([listener],))))
        port = listener.getsockname()[1]
        thread.start()
        return Server(None, port)

    yield start
    for server, thread in started:
        server.should_exit = True
        thread.join()
