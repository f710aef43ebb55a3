"""Runs one script for execute_code, and passes its tool calls to volley.

Its own stdin and stdout carry lines of JSON, and the script has neither: a job comes
in, calls go out and are answered, and an ending goes out. ../code.go is the other
side. It runs on Python 3.7 and later.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from typing import Any

MAX_CALL = 4 << 20
PIPE_SIZE = 1 << 20  # the most that one holds


class Output:
    """The two ends of what a script prints."""

    def __init__(self, limit: int) -> None:
        self.half = limit // 2
        self.head = self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]
        self.size += len(data)

    def text(self) -> str:
        cut = self.size - len(self.head) - len(self.tail)
        mark = f"\n[... {cut} bytes cut ...]\n".encode() if cut else b""
        return (self.head + mark + self.tail).decode(errors="replace")


def send(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


def start(job: dict[str, Any], output: int) -> subprocess.Popen[bytes]:
    folder = job["folder"]
    for name, content in job["files"].items():
        with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
            file.write(content)
    paths = [folder, os.getcwd(), os.environ.get("PYTHONPATH")]
    variables = {
        "PYTHONHASHSEED": "0",  # so a set prints the same when an episode is resumed
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
    }
    return subprocess.Popen(
        [sys.executable, "-u", os.path.join(folder, "script.py")],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env=variables,
    )


def relay(client: socket.socket, script: subprocess.Popen[bytes]) -> float:
    """Returns how long volley took over a call. An empty line from it means stop."""
    waited = 0.0
    client.settimeout(10)
    with client, client.makefile("rb") as lines, contextlib.suppress(OSError):
        request = lines.readline(MAX_CALL)
        if request.endswith(b"\n"):
            since = time.monotonic()
            send(b'{"call":' + request[:-1] + b"}\n")
            reply = sys.stdin.buffer.readline()
            waited = time.monotonic() - since
            if not reply.strip():
                script.kill()
                script.wait()
        else:
            while request and not request.endswith(b"\n"):
                request = lines.readline(MAX_CALL)
            problem = json.dumps({"error": "the arguments are over 4 MiB"})
            reply = json.dumps(problem).encode() + b"\n"
        client.sendall(reply)
    return waited


def run(job: dict[str, Any], listener: socket.socket) -> dict[str, object]:
    printed, sink = os.pipe()
    exited, bell = os.pipe()
    script, output = start(job, sink), Output(job["max_output"])

    # The end of its output would not tell: a child may hold that open.
    def watch() -> None:
        script.wait()
        os.close(bell)

    threading.Thread(target=watch, daemon=True).start()
    calls = listener.fileno()
    deadline = time.monotonic() + job["seconds"]
    while True:
        left = deadline - time.monotonic()
        ready = select.select([printed, exited, calls], [], [], max(left, 0))[0]
        if exited in ready or left <= 0:
            break
        if printed in ready:
            output.add(os.read(printed, PIPE_SIZE))
        if calls in ready:
            deadline += relay(listener.accept()[0], script)
    script.kill()
    code = script.wait()
    if select.select([printed], [], [], 0)[0]:
        output.add(os.read(printed, PIPE_SIZE))
    return {
        "output": output.text(),
        "exit_code": code if code >= 0 else 128 - code,
        "late": left <= 0 and exited not in ready,
    }


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    shutil.rmtree(job["folder"], ignore_errors=True)
    os.makedirs(job["folder"])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.path.join(job["folder"], "s"))
        listener.listen(1024)
        send(json.dumps(run(job, listener)).encode() + b"\n")


if __name__ == "__main__":
    main()
