"""The container of saved models and checkpoints: versioned, checksummed, and free of code.

A file is MAGIC, the format version (uint32, little-endian), the SHA-256 of the version and body,
and the body: the length of a MessagePack tree (uint64), that tree, and the bytes of its numeric
arrays in their order. So saving copies no array, and MessagePack's 4 GiB limit does not bind them.
In format 1 the body was the tree alone, with the arrays inside.
"""

import hashlib
import math
import os
import struct
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from streamnovelty.errors import StateError

MAGIC = b"\x89STREAMNOVELTY\r\n"
VERSION = 2
_DIGEST_AT = len(MAGIC) + 4
_BODY_AT = _DIGEST_AT + hashlib.sha256().digest_size
_LENGTH = struct.Struct("<Q")
_ARRAY = 1
_DTYPES = {"b1", "i1", "u1", "i4", "u4", "i8", "u8", "f4", "f8"}


def pieces(tree: Any) -> list[memoryview]:
    """Serialise nested dicts, lists, scalars and NumPy arrays. The pieces view the arrays."""
    version, arrays = struct.pack("<I", VERSION), list[memoryview]()
    try:
        packed = msgspec.msgpack.encode(tree, enc_hook=partial(_encode, arrays))
    except (TypeError, OverflowError) as error:
        raise StateError(f"cannot be saved: {error}") from error
    body = [memoryview(_LENGTH.pack(len(packed))), memoryview(packed), *arrays]
    return [memoryview(MAGIC + version + _digest(version, body)), *body]


def dumps(tree: Any) -> bytes:
    return b"".join(pieces(tree))


def loads(data: bytes | bytearray, name: str = "the saved state") -> Any:
    """Invert `dumps`. `name` says in errors where the bytes came from."""
    if not data.startswith(MAGIC) or len(data) < _BODY_AT:
        raise StateError(f"{name} is not a streamnovelty file, or is cut short")
    version, body = data[len(MAGIC) : _DIGEST_AT], memoryview(data)[_BODY_AT:]
    if _digest(version, [body]) != data[_DIGEST_AT:_BODY_AT]:
        raise StateError(f"{name} is damaged: its checksum does not match")
    if (number := struct.unpack("<I", version)[0]) > VERSION:
        raise StateError(f"{name} has format {number}; upgrade streamnovelty to open it")
    try:
        if number == 1:
            return msgspec.msgpack.decode(body, ext_hook=_decode_inline)
        end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        return msgspec.msgpack.decode(body[_LENGTH.size : end], ext_hook=_Arrays(body[end:]).decode)
    except (ValueError, TypeError, OverflowError, RecursionError, struct.error) as error:
        raise StateError(f"{name} is damaged: {error}") from error


def read(path: str | os.PathLike[str]) -> Any:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from error
    return loads(data, str(path))


def write(path: str | os.PathLike[str], tree: Any) -> None:
    """Replace `path` atomically: after a crash or a full disk it is whole, old or new."""
    target, data = Path(path), pieces(tree)
    try:
        draft = new_file(target, ".tmp")
        try:
            with draft.open("wb") as file:
                file.writelines(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(target.parent)
    except OSError as error:
        raise StateError(f"cannot write {path}: {error.strerror}") from error


def new_file(beside: Path, suffix: str) -> Path:
    """Make an empty file with a new name, which only its owner can read."""
    descriptor, name = tempfile.mkstemp(suffix, f"{beside.name}.", beside.parent)
    os.close(descriptor)
    return Path(name)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _digest(version: bytes | bytearray, body: Iterable[memoryview]) -> bytes:
    digest = hashlib.sha256(version)
    for piece in body:
        digest.update(piece)
    return digest.digest()


def _encode(arrays: list[memoryview], value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, float):  # msgspec refuses subclasses, such as a time with its offset.
        return float(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value.ravel().view(np.uint8).data)
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape)))
    raise TypeError(f"{type(value).__name__} is neither a number, text nor a container")


class _Arrays:
    """The bytes that follow a tree, which its arrays take in turn."""

    def __init__(self, rest: memoryview) -> None:
        self._rest = rest

    def decode(self, code: int, data: memoryview) -> Any:
        dtype, shape = msgspec.msgpack.decode(data, type=tuple[str, list[int]])
        array = _array(code, dtype, shape, self._rest)
        self._rest = self._rest[array.nbytes :]
        return array


def _decode_inline(code: int, data: memoryview) -> Any:
    return _array(code, *msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview]))


def _array(code: int, dtype: str, shape: list[int], raw: memoryview) -> Any:
    if code != _ARRAY or dtype[1:] not in _DTYPES:
        raise ValueError("it holds an unknown kind of value")
    return np.frombuffer(raw, dtype, math.prod(shape)).reshape(shape).copy()
