import gzip

import pytest

from streamnovelty.errors import InputError, SettingsError
from streamnovelty.schema.types import Schema

ROWS = [(f"2024-01-{day:02} 10:00:00", "ab"[day % 2], day + 0.25, -day) for day in range(1, 29)]
NAMES = ("time", "host", "temp", "delta")
RECORDS = {index: dict(zip(NAMES, row, strict=True)) for index, row in enumerate(ROWS)}
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS])
NUMBERS = "a,b\n" + "1.5,2\n" * 6

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Boiler 3, January\n\n" + CLEAN,
    "padded details": "Export,,,\nRows,28,,\n,,,\n" + CLEAN,
    "group names": "where,,what,\n" + CLEAN,
    "units": CLEAN.replace("delta\n", "delta\n,,°C,K\n"),
    "units and codes": CLEAN.replace("delta\n", "delta\nTS,,degC,K\n,,Avg,Smp\nid,,101,102\n"),
    "column widths": CLEAN.replace("delta\n", "delta\n20d,5s,14n,14n\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "joined files": CLEAN.replace("2024-01-20", "\ufefftime,host,temp,delta\n2024-01-20"),
    "typographic minus": CLEAN.replace(",-", ",\u2212"),
    "gzip": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
}


def values(record):
    return dict(Schema().read(record).values)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_saved_reads_as_the_clean_one(read, form):
    records, rejects = read(FORMS[form])
    assert ({id: r | values(r) for id, r in records.items()}, rejects) == (RECORDS, [])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Site,Oslo\nday,x\n2024-01-01,5\n", {"day": "2024-01-01", "x": 5}),
        ("1.5\n2.5\n", {"column_1": 1.5}),
        ("1,2\n3,4\n", {"column_1": 1, "column_2": 2}),
        ("1e0  2.5\n3e0  4.5\n", {"column_1": 1, "column_2": 2.5}),
        ("value\n1,5\n2,5\n", {"value": 1.5}),
        ("0,1\n0.5,1.5\n", {"0": 0.5, "1": 1.5}),
        ("a,a,,b\n1,2,3,4\n", {"a": 1, "a_2": 2, "column_3": 3, "b": 4}),
        ('a,b\n"1,234.5","2,000"\n', {"a": 1234.5, "b": 2000}),
        ("a;b\n1.234,5;2.000\n", {"a": 1234.5, "b": 2000}),
        ("a,b,c,d\nNA,null,NaN,1\n", {"a": None, "b": None, "c": None, "d": 1}),
        ("a;b\n1,500 kg;2,5\n", {"a": 1.5, "b": 2.5}),
        ("a,b\n[m/s],kg\nmean,sum\n1,2\n", {"a": 1, "b": 2}),
        ("a,b\nERR,ERR\n1,2\n3,4\n", {"a": "ERR", "b": "ERR"}),
        ("1m,5m\n0.5,1\n", {"1m": 0.5, "5m": 1}),
        ("21.3 °C\n21.4 °C\n", {"column_1": 21.3}),
        ("a,b\nTRUE,1\n", {"a": True, "b": 1}),
        ('a,b\n1,"x\ny"\n2,z\n', {"a": 1, "b": "x\ny"}),
    ],
)
def test_first_record(read, text, first):
    records, rejects = read(text)
    assert (records[0] | values(records[0]), rejects) == (first, [])


@pytest.mark.parametrize("before", [0, 2, 30])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"1.5", "row has 1"),
        (b"1.5,2,3", "row has 3"),
        (b'1.5,"2', "quote is not closed"),
        (b"1.5,\xe9", "--encoding"),
        (b"9" * 1_100_000, "longer than"),
    ],
    ids=lambda value: str(value[:8]),
)
def test_a_bad_row_costs_only_itself(read, before, line, reason):
    records, (reject,) = read(b"a,b\n" + b"1.5,2\n" * before + line + b"\n" + b"1.5,2\n" * 120)
    assert (reject.id, reject.line) == (before, before + 2)
    assert reason in reject.reason
    assert list(records.values()) == [{"a": 1.5, "b": 2}] * (before + 120)


def test_the_first_cell_to_show_a_decimal_mark_settles_it(read):
    records, _ = read("a;b\n" + "1;\n" * 30 + "1;2,5\n1;1.234\n")
    assert [values(records[id]).get("b") for id in (0, 30, 31)] == [None, 2.5, 1234]


def test_a_row_of_totals_is_refused(read):
    records, (reject,) = read(CLEAN + "Total,,413,-406\n")
    assert (records, reject.id) == (RECORDS, len(ROWS))


def test_text_fields_stay_as_written(read):
    records, _ = read("Unit,x\n007,1\nNA,2\n1.50,3\n", text_fields=("unit",))
    assert [record["Unit"] for record in records.values()] == ["007", "NA", "1.50"]


@pytest.mark.parametrize(
    ("data", "flag", "options", "first"),
    [
        ('a,b\n"1,234",1\n', "--decimal", {"decimal": ","}, {"a": 1.234, "b": 1}),
        ("a;b\n1.234;1\n987;2\n", "--decimal", {"decimal": ","}, {"a": 1234, "b": 1}),
        (NUMBERS.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}, {"a": 1.5, "b": 2}),
        (b"\xb0C,b\n1,2\n", "--encoding", {"encoding": "cp1252"}, {"°C": 1, "b": 2}),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(read, data, flag, options, first):
    with pytest.raises(InputError, match=flag):
        read(data)
    assert read(data, **options)[0][0] == first


def test_the_header_line_can_be_given(read):
    assert read("x\n2023,2024\n1,2\n", header_line=2) == ({0: {"2023": 1, "2024": 2}}, [])


def test_a_gzip_file_that_is_cut_short_is_an_error(read):
    with pytest.raises(InputError, match="cut short"):
        read(gzip.compress(CLEAN.encode())[:-20])


@pytest.mark.parametrize("options", [{"encoding": "hex"}, {"delimiter": "ab"}, {"decimal": ";"}])
def test_bad_options_are_refused(read, options):
    with pytest.raises(SettingsError):
        read(CLEAN, **options)
