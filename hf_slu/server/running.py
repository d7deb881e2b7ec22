"""Listening on an address until told to stop."""

import ipaddress
import logging
import signal
import socket
from typing import Any

import uvicorn

from hf_slu.server.limits import LIMITS

logger = logging.getLogger(__name__)


def run_server(app: Any, host: str, port: int, has_token: bool) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', None) or error}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer would wait 40 ms for its last part
    address, port = listener.getsockname()[:2]
    if warning := exposure_warning(address, has_token):
        logger.warning(warning)
    # An access log would hold `?token=`.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", ws="none", timeout_graceful_shutdown=2 * LIMITS["seconds"]
    )
    server = uvicorn.Server(config)
    # uvicorn finishes what is in flight, and then raises the signal again. This handler makes that a clean exit.
    signal.signal(signal.SIGTERM, server.handle_exit)
    logger.info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}. Stop it with Ctrl+C.")
    server.run([listener])


def exposure_warning(address: str, has_token: bool) -> str | None:
    if has_token or ipaddress.ip_address(address).is_loopback:
        return None
    return f"Warning: whoever can reach {address} can use this model. Set a token with HF_SLU_TOKEN or --token."
