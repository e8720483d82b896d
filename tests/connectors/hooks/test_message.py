import pytest

from streamnovelty.connectors.hooks.message import describe, details, headline, literal
from streamnovelty.novelty.results import Explanation, FeatureContribution
from tests.alerts import closed, opened

HOSTILE = "<!channel> @everyone <b>&lt; [x](https://a.invalid) *b* _i_ `c` \r\nBcc: x\x1b[2J\u202e"


def test_an_opening_message_explains():
    assert headline(opened()) == "Novel behaviour on pump-7"
    assert details(opened()) == [
        "Score 7.25 at record 1200 (2026-03-01T04:10:00).",
        "• pressure was 9.5, expected 2.125 (90%)",
        "• mode was purge, expected run (10%)",
        "Incident a1",
    ]


def test_a_closing_message_gives_the_extent():
    alert = closed(key=None, first_time=None, last_time=None, last_id=1230, novel_records=9)
    assert headline(alert) == "Resolved: Novel behaviour"
    assert details(alert)[0] == "9 novel records from record 1200 to record 1230, peak score 7.25."


def test_an_incident_cut_short_is_not_called_resolved():
    text = describe(closed(ending="stream ended"))
    assert text.startswith("Closed: ")
    assert "may not be over: stream ended" in text


def test_an_adopted_change_is_not_called_resolved():
    text = describe(closed(ending="adapted"))
    assert text.startswith("Closed: ")
    assert "has not gone back" in text


def test_an_incident_with_no_novel_record_says_why_it_is_one():
    assert "the evidence has added up" in describe(opened(novel_records=0))
    assert details(closed(novel_records=0, first_time=None, last_time=None, last_id=1230))[0] == (
        "Unusual from record 1200 to record 1230, peak score 7.25. No record was novel by itself."
    )


def test_a_summary_counts_and_names():
    text = describe(opened(summarised=480, keys=tuple("abcdefg")))
    assert text.startswith("Storm of 480 more incidents.")
    assert "Keys: a, b, c, d, e, …" in text


def test_close_values_are_told_apart():
    alert = opened(
        explanation=Explanation([FeatureContribution("x", 1700000050.0, 1700000001.25, 1.0)], [])
    )
    assert "was 1700000050, expected 1700000001" in describe(alert)


@pytest.mark.parametrize("text", ["cpu_load.p99", "eu-west/3:a", "温度 °C", "-1.5e+09"])
def test_ordinary_names_are_untouched(text):
    assert literal(text) == text


@pytest.mark.parametrize("summarised", [0, 3])
@pytest.mark.parametrize("make", [opened, closed])
def test_data_stays_short_plain_text(make, summarised):
    blames = [FeatureContribution(HOSTILE, HOSTILE * 1000, [HOSTILE], 0.1)] * 50
    fields = dict.fromkeys(["key", "first_time", "last_time", "partition"], HOSTILE)
    alert = make(
        explanation=Explanation(blames, []), summarised=summarised, keys=(HOSTILE,), **fields
    )
    text = describe(alert)
    assert text.isprintable()
    assert set(text).isdisjoint("<>@&[]*_`")
    assert "://" not in text
    assert len(text) < 1400
