"""The parsers and printers that the schedulers share."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.model.sizes import GIB, MIB, parse_size, size_text
from oartui.model.tasks import numbers_in, parse_ranges, ranges_text
from oartui.query.filter import wildcard_matcher
from oartui.schedulers.common.values import ctime, xml_text

UNITS = {"M": MIB, "G": GIB}


@given(st.sets(st.integers(0, 60), min_size=1))
def test_task_numbers_come_back_from_their_text(numbers):
    assert list(numbers_in(parse_ranges(ranges_text(numbers)))) == sorted(numbers)


@pytest.mark.parametrize("text", ["", "3-1", "1,", "1-", "1-5:0", "a", "1 2", "٣"])
def test_what_is_no_list_of_tasks_is_not_read(text):
    assert parse_ranges(text) is None


@given(st.integers(1, 1 << 50))
def test_a_size_is_never_printed_smaller_than_it_is(size):
    assert size <= parse_size(size_text(size, UNITS), UNITS) < size + MIB


@pytest.mark.parametrize(("text", "size"), [("1.5G", 1536 * MIB), ("16", None), ("16 gorillas", None), ("16g", None)])
def test_a_size_needs_one_of_its_schedulers_units(text, size):
    assert parse_size(text, UNITS) == size


@pytest.mark.parametrize(
    ("text", "moment"),
    [("Mon Mar  2 09:00:00 2026", "2026-03-02T09:00:00+00:00"), ("Mon Feb 30 09:00:00 2026", None), ("-/-", None)],
)
def test_a_date_as_c_prints_it_is_read_in_utc(text, moment):
    assert (ctime(text) and ctime(text).isoformat()) == moment


def test_xml_text_keeps_the_characters_that_html_would_change():
    assert xml_text("a&amp;lt;&#27;&#133;&#x41;&nbsp;") == "a&lt;\x1b\x85A&nbsp;"


@given(st.text("a[]?!-^\\.", max_size=8))
def test_only_the_star_is_special_in_a_pattern(text):
    matches = wildcard_matcher(f"{text}*z")

    assert matches(f"{text}bz") and not matches(f"b{text[1:]}z" if text else "b")
