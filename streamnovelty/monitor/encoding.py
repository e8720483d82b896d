"""Results, rejects and alerts as JSON, whatever values their records held."""

import msgspec

_ENCODER = msgspec.json.Encoder(
    enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
)
encode_json, encode_lines = _ENCODER.encode, _ENCODER.encode_lines
