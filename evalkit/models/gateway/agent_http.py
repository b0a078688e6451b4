"""HTTP on one of the agent's connections: one request, one answer, and then it is closed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import h11
from pydantic_core import to_json

from evalkit import limits
from evalkit.isolation.sandbox import Connection
from evalkit.models.gateway.allow_list_rules import Refused


@dataclass
class AgentRequest:
    """An HTTP request from the agent."""

    method: str = ""
    path: str = ""  # without its query
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


class AgentHttp:
    """The server's side of one HTTP connection from the agent."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._http = connection, h11.Connection(h11.SERVER)
        self.request = AgentRequest()  # as far as it has been read
        self._has_answered = False

    def read(self) -> bool:
        """Read the request. Return False if the client hung up before it asked anything."""
        body = bytearray()
        try:
            while not isinstance(event := self._http.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
                if isinstance(event, h11.Request):
                    self._begin(event)
                elif isinstance(event, h11.Data):
                    body += event.data
                    _require_small(len(body))
                else:
                    self._http.receive_data(self._connection.receive())
        except h11.RemoteProtocolError as cause:
            raise Refused(None, f"it is not a whole HTTP request ({str(cause)[:100]})") from None
        self.request.body = bytes(body)
        return isinstance(event, h11.EndOfMessage)

    def _begin(self, event: h11.Request) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
        self.request = AgentRequest(event.method.decode(), event.target.decode().partition("?")[0], headers)
        _require_small(int(headers.get("content-length", 0)))
        if self._http.they_are_waiting_for_100_continue:
            self._connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    def answer(self, status: int, body: object) -> None:
        """Send `body` as a JSON response."""
        self.send_whole(status, to_json(body))

    def send_whole(self, status: int, content: bytes) -> None:
        """Send a response whose content is JSON already."""
        # The gateway has tried as often as helps, and each try of the client's would cost it a call.
        fields = {
            "content-type": "application/json",
            "content-length": len(content),
            "x-should-retry": "false",
        }
        self._connection.send(
            self._head(status, fields) + (b"" if self.request.method == "HEAD" else content)
        )

    def send_piece(self, piece: bytes) -> None:
        """Send one piece of a streamed response.

        An empty piece ends the stream. Without that, the client sees that it broke off.
        """
        fields = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        head = b"" if self._has_answered else self._head(200, fields)
        self._connection.send(b"%b%x\r\n%b\r\n" % (head, len(piece), piece))

    def _head(self, status: int, fields: Mapping[str, object]) -> bytes:
        self._has_answered = True
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"HTTP/1.1 {status} \r\n{lines}connection: close\r\n\r\n".encode()


def _require_small(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise Refused(None, f"a request may have {limits.REQUEST_BYTES // limits.MIB} MiB", 413)
