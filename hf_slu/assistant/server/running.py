"""Listening on an address until told to stop."""

import asyncio
import logging
import signal
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hf_slu.assistant.server.limits import LIMITS

logger = logging.getLogger(__name__)
Address = IPv4Address | IPv6Address


class _Connection(HttpToolsProtocol):
    """uvicorn times the silence after an answer, but limits neither the wait for a request's headers nor their size."""

    _timer: asyncio.TimerHandle | None = None
    _header_bytes: int | None = None  # None outside of headers

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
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
        if self._timer is None:
            self._timer = self.loop.call_later(LIMITS["seconds_for_headers"], self.transport.close)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._header_bytes = None


def configured_server(app: ASGIApp) -> uvicorn.Server:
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


def resolve_host(host: str) -> Address:
    """The address that a host name stands for. It is looked up once, so the one that is checked is the one bound."""
    try:
        return ip_address(host if ":" in host else socket.gethostbyname(host))
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot listen on {host!r}: it is neither an IP address nor a known host name.") from error


def run_server(app: ASGIApp, address: Address, port: int) -> None:
    """Serve until SIGTERM or Ctrl+C. Port 0 is any free one."""
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OSError(f"Cannot listen on {address}, port {port}: {cause}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer would wait 40 ms for its last part
    server = configured_server(app)
    # uvicorn finishes what is in flight, and then raises the signal again. This handler makes that a clean exit.
    signal.signal(signal.SIGTERM, server.handle_exit)
    host = f"[{address}]" if address.version == 6 else address
    logger.info(f"Serving on http://{host}:{listener.getsockname()[1]}. Stop it with Ctrl+C.")
    server.run([listener])
