"""The container of saved models and checkpoints: versioned, checksummed, and free of code.

A file is MAGIC, the format version (uint32, little-endian), the SHA-256 of the version and body,
and the body: MessagePack, with one extension type for numeric arrays.
"""

import hashlib
import os
import struct
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from streamnovelty.errors import StateError

MAGIC = b"\x89STREAMNOVELTY\r\n"
VERSION = 2
_DIGEST_AT = len(MAGIC) + 4
_BODY_AT = _DIGEST_AT + hashlib.sha256().digest_size
_ARRAY = 1


def dumps(tree: Any) -> bytes:
    """Serialise nested dicts, lists, scalars and NumPy arrays."""
    version = struct.pack("<I", VERSION)
    try:
        body = msgspec.msgpack.encode(tree, enc_hook=_encode)
    except (TypeError, OverflowError) as error:
        raise StateError(f"cannot be saved: {error}") from error
    return b"".join((MAGIC, version, _digest(version, body), body))


def loads(data: bytes, name: str = "the saved state") -> Any:
    """Invert `dumps`. `name` says in errors where the bytes came from."""
    if not data.startswith(MAGIC) or len(data) < _BODY_AT:
        raise StateError(f"{name} is not a streamnovelty file, or is cut short")
    version, body = data[len(MAGIC) : _DIGEST_AT], memoryview(data)[_BODY_AT:]
    if _digest(version, body) != data[_DIGEST_AT:_BODY_AT]:
        raise StateError(f"{name} is damaged: its checksum does not match")
    if (number := struct.unpack("<I", version)[0]) > VERSION:
        raise StateError(f"{name} has format {number}; upgrade streamnovelty to open it")
    try:
        return msgspec.msgpack.decode(body, ext_hook=_decode)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise StateError(f"{name} is damaged: {error}") from error


def read(path: str | os.PathLike[str]) -> Any:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from error
    return loads(data, str(path))


def write(path: str | os.PathLike[str], tree: Any) -> None:
    """Replace `path` atomically: after a crash or a full disk it is whole, old or new."""
    target, data = Path(path), dumps(tree)
    try:
        descriptor, draft = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
        sync_folder(target.parent)
    except OSError as error:
        raise StateError(f"cannot write {path}: {error.strerror}") from error


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _digest(version: bytes, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(version)
    digest.update(body)
    return digest.digest()


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, float):  # msgspec refuses subclasses, such as a time with its offset.
        return float(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        packed = msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes()))
        return msgspec.msgpack.Ext(_ARRAY, packed)
    raise TypeError(f"{type(value).__name__} is neither a number, text nor a container")


def _decode(code: int, data: memoryview) -> Any:
    dtype, shape, raw = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    if code != _ARRAY or dtype[1:] not in {"b1", "i1", "u1", "i4", "u4", "i8", "u8", "f4", "f8"}:
        raise ValueError("it holds an unknown kind of value")
    return np.frombuffer(raw, dtype).reshape(shape).copy()
