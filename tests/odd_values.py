"""Streams in which any cell may be odd, as text that every source can carry."""

import json

from tests.novelty.streams import random

ODD = [
    *("", " ", "-", "--", "?", "NA", "#N/A", "null", "None", "none", "NaN", "\\N"),
    *("007", "0", "-0", "+5", " 7 ", "1e3", "1E-2", ".5", "5.", "1.10", "1.234", "1,5", "1,234"),
    *("1,234.5", "1.234,5", "1 234", "(2.5)", "\u22123", "45%", "$9.99", "21.30 °C", "1,234 kg"),
    *("inf", "-Infinity", "1e999", "1e200", "9" * 30, "1_000", "0x1F", "\u0663"),
    *("true", "FALSE", "ERR", "#DIV/0!", "Run", "RUN", "e\u0301t\u00e9", "\u00e9te\u0301"),
    *("1.9.1", "10.0.0.1", "314f", "200 OK", "2024-01-31", "31/01/2024 10:00", "12:30", 'a "b", c'),
]
USUAL = {
    "load": lambda rng: f"{rng.normal():.4f}",
    "count": lambda rng: str(rng.integers(20)),
    "temp": lambda rng: f"{rng.normal(21):.2f} °C",
    "mode": lambda rng: ["run", "stop", "\u00e9t\u00e9"][rng.integers(3)],
    "valve": lambda rng: ["true", "false"][rng.integers(2)],
}


def odd_rows(seed, count=400):
    """After the first rows, which settle a table's layout, one field also changes for a while."""
    rng = random(seed)
    rows = [{name: draw(rng) for name, draw in USUAL.items()} for _ in range(count)]
    changed, other = rng.choice(list(USUAL), 2, replace=False)
    for row in rows[count // 2 : count // 2 + 40]:
        row[changed] = USUAL[other](rng)
    for row in rows[5:]:
        for name in row:
            if rng.random() < 0.08:
                row[name] = ODD[rng.integers(len(ODD))]
    return rows


def unquoted(row):
    """As a producer would write it that gives JSON's own numbers and booleans no quotes."""

    def value(text):
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {name: value(text) for name, text in row.items()}
