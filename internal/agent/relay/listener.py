"""Carries loopback connections over stdin and stdout, as mux.go describes.

It runs on whichever Python 3 an image has, so it keeps to old syntax.
"""

import base64
import itertools
import socket
import sys
import threading

connections: "dict[int, socket.socket]" = {}
writing = threading.Lock()


def send(line: bytes) -> None:
    with writing:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def carry(number: int, connection: socket.socket) -> None:
    data = b"first"
    while data:
        try:
            data = connection.recv(32768)
        except OSError:
            data = b""
        send(b"%d %s" % (number, base64.b64encode(data)))


def accept(server: socket.socket) -> None:
    for number in itertools.count():
        connection = connections[number] = server.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=carry, args=(number, connection), daemon=True).start()


def main() -> None:
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(("127.0.0.1", int(sys.argv[1])))
    server.listen(128)
    send(b"listening on 127.0.0.1:%d" % server.getsockname()[1])
    threading.Thread(target=accept, args=(server,), daemon=True).start()
    for line in sys.stdin.buffer:
        number, _, data = line.strip().partition(b" ")
        try:
            if data:
                connections[int(number)].sendall(base64.b64decode(data))
            else:
                connections.pop(int(number)).shutdown(socket.SHUT_WR)
        except (OSError, KeyError):
            pass  # the client has gone


main()
