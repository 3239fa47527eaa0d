"""A server that never finishes its answer, and sends just enough to keep a socket's time-out from ending the wait."""

import socketserver
import threading
from contextlib import suppress

SMTP = {"opening": b"", "drop": b"220-Please wait\r\n"}
HTTP = {"opening": b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\nX-Wait: ", "drop": b"x"}


class Drip:
    def __init__(self, opening, drop):
        self._opening, self._drop = opening, drop
        self._stop = threading.Event()
        self.callers = 0

    def __enter__(self):
        def handle(connection, *_):
            self.callers += 1
            with suppress(OSError):
                connection.sendall(self._opening)
                while not self._stop.wait(0.05):
                    connection.sendall(self._drop)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle)
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._server.shutdown()
        self._server.server_close()
