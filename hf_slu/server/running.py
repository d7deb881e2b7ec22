"""Listening on an address until told to stop."""

import asyncio
import ipaddress
import logging
import signal
import socket
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hf_slu.server.limits import LIMITS

logger = logging.getLogger(__name__)


class _Connection(HttpToolsProtocol):
    """uvicorn times the silence after an answer, but limits neither the wait for a request's headers nor their size."""

    _timer: asyncio.TimerHandle | None = None
    _header_bytes: int | None = None  # None outside of headers

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._expect_headers()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._expect_headers()
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > LIMITS["body_bytes"]:
                self.transport.abort()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _expect_headers(self) -> None:
        self._timer = self._timer or self.loop.call_later(LIMITS["seconds_for_headers"], self.transport.close)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._header_bytes = None


def configured_server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        access_log=False,  # it would hold `?token=`
        log_level="warning",
        timeout_keep_alive=LIMITS["idle_seconds"],
        timeout_graceful_shutdown=2 * LIMITS["seconds"],
    )
    return uvicorn.Server(config)


def run_server(app: Any, host: str, port: int, has_token: bool) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', None) or error}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer would wait 40 ms for its last part
    address, port = listener.getsockname()[:2]
    if warning := exposure_warning(address, has_token):
        logger.warning(warning)
    server = configured_server(app)
    # uvicorn finishes what is in flight, and then raises the signal again. This handler makes that a clean exit.
    signal.signal(signal.SIGTERM, server.handle_exit)
    logger.info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}. Stop it with Ctrl+C.")
    server.run([listener])


def exposure_warning(address: str, has_token: bool) -> str | None:
    if has_token or ipaddress.ip_address(address).is_loopback:
        return None
    return f"Warning: whoever can reach {address} can use this model. Set a token with HF_SLU_TOKEN or --token."
