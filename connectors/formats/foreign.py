"""Formats that are not read are known by their start, so that the error can name them."""

import re

from streamnovelty.errors import InputError

BINARY = "Avro, Protobuf and other binary formats are not read: convert them to JSON"
PARQUET = "PAR1\x15"

_SIGNATURES = {
    "Obj\x01": "the input is Avro, which is not read; `avro-tools tojson` converts it",
    PARQUET: "Parquet is read only from a file given by name, and not gzipped",
    "PK\x03\x04": "the input is a workbook or a zip archive; export it as CSV or JSON Lines",
    "BZh9": "the input is compressed with bzip2; pipe it in through bzcat",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
_PROMETHEUS = re.compile(
    r"# TYPE [\w:]+ (?:counter|gauge|histogram|summary|untyped|unknown|info)|# HELP [a-z]++_\w++ .*"
    r'|(?:[\w:]+\{\w+=".*\}|[a-z]++[_:][\w:]+) [-+]?(?:\d[\d.e+-]*|Inf|NaN)(?: [\d.]+)?'
)


def is_binary(text: str) -> bool:
    return _CONTROL.search(text, 0, 200) is not None


def refuse_binary(start: str, delimiter: str | None = None) -> None:
    for signature, complaint in _SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(complaint)
    # A log that was rotated in place may start with a run of zeros.
    if is_binary(start[:200].lstrip("\0").replace(delimiter or ",", "")):
        raise InputError(
            f"the input is not UTF-8 text. If it is UTF-16, pass --encoding utf-16. {BINARY}"
        )


def refuse_prometheus(lines: list[str]) -> None:
    """Read as a table it would be one column of text, in which nothing is ever novel."""
    if 2 * sum(bool(_PROMETHEUS.fullmatch(line[:2000])) for line in lines) > len(lines):
        raise InputError(
            "this is Prometheus's text format, which is not read; Telegraf's prometheus input "
            "turns it into line protocol"
        )
