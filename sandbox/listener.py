"""Listens on the sandbox's own loopback, and carries each connection over two pipes to the host.

Usage: python3 listener.py PORT                               the pipes are stdin and stdout
       python3 listener.py PORT IN OUT PROGRAM [ARGUMENT...]  it goes to the background, and PROGRAM starts

It holds no secret, and the host trusts nothing that it sends. evalkit/isolation/tunnel.py is the other half.
Standard library only.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import sys
import threading
from contextlib import suppress
from itertools import count
from queue import SimpleQueue

HEADER = struct.Struct(">BII")  # the frame's kind, the connection's number, the size of what follows
READY, OPEN, DATA, END = range(4)
CONNECTIONS = 64  # at a time; more wait


class Forwarder:
    """The connections to the port, each forwarded to the host as frames on the two pipes."""

    def __init__(self, inward: int, outward: int) -> None:
        self.inward, self.outward = os.fdopen(inward, "rb"), os.fdopen(outward, "wb")
        self.write_lock, self.free_slots = threading.Lock(), threading.Semaphore(CONNECTIONS)
        self.answers: dict[int, SimpleQueue[bytes]] = {}

    def send_frame(self, kind: int, number: int, data: bytes = b"") -> None:
        with self.write_lock:
            self.outward.write(HEADER.pack(kind, number, len(data)) + data)
            self.outward.flush()

    def accept(self, listener: socket.socket) -> None:
        for number in count(1):
            self.free_slots.acquire()
            client = listener.accept()[0]
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.answers[number] = SimpleQueue()
            self.send_frame(OPEN, number)
            threading.Thread(target=self.forward, args=(client, number), daemon=True).start()

    def forward(self, client: socket.socket, number: int) -> None:
        reader = threading.Thread(target=self.forward_request, args=(client, number), daemon=True)
        reader.start()
        while data := self.answers[number].get():
            with suppress(OSError):
                client.sendall(data)
        del self.answers[number]
        self.free_slots.release()
        with client, suppress(OSError):
            client.shutdown(socket.SHUT_WR)
            reader.join()  # closing with input unread would take the answer with it

    def forward_request(self, client: socket.socket, number: int) -> None:
        with suppress(OSError):
            while data := client.recv(65536):
                self.send_frame(DATA, number, data)
        with suppress(OSError):
            self.send_frame(END, number)

    def run(self, listener: socket.socket) -> None:
        threading.Thread(target=self.accept, args=(listener,), daemon=True).start()
        while len(header := self.inward.read(HEADER.size)) == HEADER.size:
            _, number, size = HEADER.unpack(header)
            self.answers[number].put(self.inward.read(size))
        os._exit(0)


def main(port: str, inward: str = "0", outward: str = "1", *program: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)), backlog=1024)
    os.write(int(outward), HEADER.pack(READY, 0, 0))  # before PROGRAM, whose end takes the sandbox with it
    if program:
        if child := os.fork():
            os.waitpid(child, 0)
            os.close(int(inward))
            os.close(int(outward))
            for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so by what it becomes
                signal.signal(ignored, signal.SIG_DFL)
            os.execvp(program[0], program)
        if os.fork():  # so that PROGRAM has no child which it did not start
            os._exit(0)
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    Forwarder(int(inward), int(outward)).run(listener)


main(*sys.argv[1:])
