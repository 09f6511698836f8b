"""The network between Ebbtide and a service: a relay on loopback that can be cut or slowed."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


class Link:
    def __init__(self, far_port):
        self._far_port, self._delay_s, self._is_cut, self._open = far_port, 0, False, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.delayed = 0
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def cut(self):
        self._is_cut = True
        self.drop_connections()
        try:
            yield
        finally:
            self._is_cut = False

    @contextmanager
    def slowed(self, delay_s):
        """Each reply arrives this much later."""
        self._delay_s, self.delayed = delay_s, 0
        try:
            yield
        finally:
            self._delay_s = 0

    def drop_connections(self):
        _shut(*self._open.copy())

    def close(self):
        _shut(self._listener, *self._open.copy())
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._far_port)) as far:
            self._open.add(near)
            if not self._is_cut:
                replies = threading.Thread(target=self._copy, args=[far, near, True], daemon=True)
                replies.start()
                self._copy(near, far, False)
                replies.join()
        self._open.discard(near)

    def _copy(self, source, target, replying):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                if replying and (delay_s := self._delay_s):
                    self.delayed += 1
                    time.sleep(delay_s)
                target.sendall(data)
        _shut(source, target)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
