"""The host's half of sandbox/listener.py: connections to a sandbox's loopback, over its pipes.

The program inside can take the listener's place, so what arrives is bounded here.
"""

import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from evalkit import limits
from evalkit.errors import IntegrityError
from evalkit.isolation.probe import START_SECONDS
from evalkit.isolation.sandbox import Service
from evalkit.isolation.streams import Streams, stderr_tail

_HEADER = struct.Struct(">BII")
_READY, _OPEN, _DATA, _END = range(4)
_CONNECTIONS = 64
_PIECE = 64 * 1024
_CONNECTION_BYTES = limits.REQUEST_BYTES + 4 * _PIECE  # with room for headers; the rest is dropped


class _Connection:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send
        self._arrived: SimpleQueue[bytes] = SimpleQueue()
        self._room = _CONNECTION_BYTES

    def receive(self) -> bytes:
        if not (data := self._arrived.get()):
            self._arrived.put(b"")
        return data

    def arrive(self, data: bytes) -> None:
        if self._room >= 0:
            self._room = self._room - len(data) if data else -1
            self._arrived.put(data if self._room >= 0 else b"")


class _Tunnel:
    def __init__(self, streams: Streams, service: Service, stop: int) -> None:
        self._streams, self._service, self._stop = streams, service, stop
        self._open: dict[int, _Connection] = {}
        self._write_lock = threading.Lock()
        self._closed = False

    def read(self) -> None:
        unread = self._streams.out
        try:
            while True:
                while len(unread) >= _HEADER.size:
                    kind, number, size = _HEADER.unpack_from(unread)
                    if size > _PIECE:
                        return self._service.broken()
                    if len(unread) < (end := _HEADER.size + size):
                        break
                    if not self._handle_frame(kind, number, bytes(unread[_HEADER.size : end])):
                        return self._service.broken()
                    del unread[:end]
                if not self._streams.read_more(self._stop):
                    return None
        finally:
            for connection in list(self._open.values()):
                connection.arrive(b"")

    def _handle_frame(self, kind: int, number: int, data: bytes) -> bool:
        """Act on one frame. Return False for one that the listener never sends."""
        if kind == _OPEN and number not in self._open and len(self._open) < _CONNECTIONS:
            self._open[number] = _Connection(
                lambda answer: self._send(_DATA, number, answer) if answer else None
            )
            threading.Thread(target=self._serve, args=(number,), daemon=True).start()
        elif kind in (_DATA, _END) and (connection := self._open.get(number)):
            connection.arrive(data)
        else:
            return kind in (_READY, _DATA, _END)
        return True

    def _serve(self, number: int) -> None:
        try:
            self._service.serve(self._open[number])
        finally:
            del self._open[number]
            self._send(_END, number)

    def _send(self, kind: int, number: int, data: bytes = b"") -> None:
        with self._write_lock:
            if not self._closed:
                self._streams.write(_HEADER.pack(kind, number, len(data)) + data, self._stop)

    def close(self) -> None:
        """Stop writing: a thread that still waits for a provider must not use a descriptor that is reused."""
        with self._write_lock:
            self._closed = True


def await_listener(streams: Streams) -> None:
    """Wait until the listener in the sandbox says that it is ready."""
    if streams.pump(b"", START_SECONDS, until=lambda: len(streams.out) >= _HEADER.size) != "done":
        cause = stderr_tail(streams.err) or "it gave no reason"
        raise IntegrityError(f"the gateway's listener did not start in the sandbox: {cause}")


@contextmanager
def tunnel(streams: Streams, service: Service) -> Iterator[None]:
    """Hand the connections that arrive on `streams` to `service`, until the block ends."""
    stop, stopping = os.pipe()
    forwarder = _Tunnel(streams, service, stop)
    reader = threading.Thread(target=forwarder.read, daemon=True)
    reader.start()
    try:
        yield
    finally:
        os.close(stopping)
        reader.join()
        forwarder.close()
        os.close(stop)
