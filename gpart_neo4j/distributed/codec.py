"""What ranks send each other, as JSON followed by raw arrays. torch's own helpers use pickle."""

import json
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

_TAG = "\0"
_ISO: dict[str, Any] = {kind.__name__: kind for kind in (date, datetime, time)}


def encode(message: object) -> bytes:
    """Plain values, times and arrays survive. A tuple becomes a list, and anything else text."""
    payload = bytearray()

    def tagged(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {_TAG: ["objects", value.tolist()]}
        if isinstance(value, np.ndarray):
            start = len(payload)
            payload.extend(value.tobytes())
            return {_TAG: ["array", value.dtype.str, value.shape, start]}
        if isinstance(value, timedelta):
            return {_TAG: ["timedelta", value.days, value.seconds, value.microseconds]}
        if isinstance(value, bytes | bytearray):
            return {_TAG: ["bytes", value.hex()]}
        for name in ("datetime", "date", "time"):
            if isinstance(value, _ISO[name]):
                return {_TAG: [name, value.isoformat()]}
        return str(value)

    return json.dumps(message, default=tagged).encode() + b"\n" + payload


def decode(content: bytes) -> Any:
    end = content.index(b"\n")

    def untagged(fields: dict[str, Any]) -> Any:
        match fields.get(_TAG):
            case ["objects", values]:
                return np.fromiter(values, object, len(values))
            case ["array", dtype, shape, start]:
                flat = np.frombuffer(content, dtype, int(np.prod(shape)), end + 1 + start)
                return flat.reshape(shape).copy()
            case ["timedelta", *parts]:
                return timedelta(*parts)
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case [name, text]:
                return _ISO[name].fromisoformat(text)
        return fields

    return json.loads(content[:end], object_hook=untagged)
