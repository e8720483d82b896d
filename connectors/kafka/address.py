"""Topic URLs: kafka://HOST:PORT[,HOST:PORT...]/TOPIC."""

import re
from typing import NamedTuple, Self

from streamnovelty.errors import SettingsError

_URL = re.compile(r"kafka://([\w.:,\[\]-]+)/([A-Za-z0-9._-]{1,249})", re.IGNORECASE)
MESSAGE_KEY = "@key"
"""What `--key` calls the key of a message, as against a field of its value."""


def is_kafka(location: str | None) -> bool:
    return location is not None and location.lower().startswith("kafka:")


class Address(NamedTuple):
    servers: str
    topic: str

    @classmethod
    def parse(cls, url: str) -> Self:
        if not (parts := _URL.fullmatch(url)):
            # The URL is not repeated, as it may hold a password.
            raise SettingsError(
                "a Kafka URL is kafka://HOST:PORT/TOPIC and nothing more; "
                "give credentials and other client settings with --kafka"
            )
        return cls(parts[1], parts[2])
