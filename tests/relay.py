"""A TCP relay in front of the tests' server, which can stop the traffic at a chosen query."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._port, self._sockets = port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"bolt://127.0.0.1:{self._listener.getsockname()[1]}"
        self._text, self._countdown = b"", -1
        self._reached, self._open = threading.Event(), threading.Event()
        self._open.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def pause_at(self, text, occurrence=1):
        self._text, self._countdown = text.encode(), occurrence

    def wait(self):
        assert self._reached.wait(120), "the query never came"

    def resume(self):
        self._open.set()

    def drop(self):
        """Break every connection. New ones are accepted."""
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)
        self.resume()

    def close(self):
        with suppress(OSError), self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        self.drop()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                for end in (client, server):  # Before `drop` can close them.
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += [client, server]
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_request and self._countdown > 0 and self._text in data:
                    self._countdown -= 1
                    if not self._countdown:
                        self._open.clear()
                        self._reached.set()
                        self._open.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
