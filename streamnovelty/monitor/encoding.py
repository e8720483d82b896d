"""Results, rejects and alerts as JSON, whatever values their records held."""

from typing import Any

import msgspec


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return float(value) if isinstance(value, float) else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)
encode_json, encode_lines = _ENCODER.encode, _ENCODER.encode_lines
