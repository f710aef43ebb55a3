"""The episode's tools, as functions. Each returns its result, parsed if that is JSON."""

from __future__ import annotations

import json as _json
import os as _os
import socket as _socket
import typing as _typing

_FOLDER = _os.path.dirname(_os.path.abspath(__file__))

with open(_os.path.join(_FOLDER, "tools.json"), encoding="utf-8") as _file:
    # Each tool's parameters, in the order that a call may give them without names.
    _TOOLS: dict[str, list[str]] = _json.load(_file)


def _function(tool: str) -> _typing.Callable[..., _typing.Any]:
    def call(*values: object, **named: object) -> _typing.Any:
        arguments = dict(zip(_TOOLS.get(tool, []), values))
        if len(values) > len(arguments) or arguments.keys() & named.keys():
            raise TypeError(f"give {tool}() each argument once, and by its name")
        arguments = {k: v for k, v in {**arguments, **named}.items() if v is not None}
        request = {
            "name": tool,
            "arguments": _json.dumps(
                arguments, ensure_ascii=False, allow_nan=False, default=_os.fspath
            ),
        }
        # A connection for each call keeps threads and processes apart.
        with _socket.socket(_socket.AF_UNIX) as line:
            line.settimeout(None)
            line.connect(_os.path.join(_FOLDER, "s"))
            line.sendall(_json.dumps(request).encode() + b"\n")
            with line.makefile("rb") as reply:
                result = _json.loads(reply.readline())
        try:
            return _json.loads(result)
        except ValueError:
            return result

    call.__name__ = call.__qualname__ = tool.replace("-", "_")
    return call


_NAMES = {tool.replace("-", "_"): tool for tool in _TOOLS}
__all__ = list(_NAMES)


# The functions are no globals, so a tool may be called zip or len.
def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]:
    """Leaves it to volley to say that there is no such tool."""
    if name.startswith("_"):
        raise AttributeError(name)
    return _function(_NAMES.get(name, name))


def __dir__() -> list[str]:
    return __all__
