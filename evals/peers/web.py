"""The HTTP server under each fake."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonServer:
    """A subclass's `answer(method, path, headers, body)` gives a status, JSON and maybe headers, or None to hang up."""

    tls = None

    def handle(self, *request):
        return self.answer(*request)

    def __enter__(self):
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                with suppress(ConnectionError):  # Clients are killed on purpose.
                    super().handle()

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if answer := peer.handle(self.command, self.path, self.headers, body):
                    data = json.dumps(answer[1]).encode()
                    self.send_response(answer[0])
                    self.send_header("Content-Type", "application/json")
                    self.send_header("Content-Length", str(len(data)))
                    for header in answer[2:]:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(data)

            do_POST = do_PUT = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class PaymentServer(JsonServer):
    latency = 0  # Seconds that a refund takes to arrive, which makes a race certain.
    on_refund = None  # Called once a refund has been dealt with, and before it is answered.

    def handle(self, method, path, headers, body):
        refund = method == "POST" and (path == "/v1/refunds" or b"refundCreate" in body)
        time.sleep(self.latency * refund)
        answer = self.answer(method, path, headers, body)
        if refund and self.on_refund:
            self.on_refund()
        return answer
