"""Files are read rightly in each encoding that editors and spreadsheets save."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.model.decoding import decode_file
from oartui.model.text import decode, one_line

WESTERN = ["é", "à à", "œuvre", "Größe", "Übung", "5 €", "“x”", "µm"]
OTHERS = ["Łódź", "żółć", "α×β", "日本"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("layout", ["name\n{}\n", "lr;name\n0,1;{}\n", "# {}\ninterval = 5\n", "BMI,name\n21,{}\n"])
@pytest.mark.parametrize("codec", [*UNICODE, "cp1252"])
def test_a_short_file_keeps_its_letters(layout, codec):
    texts = [layout.format(word) for word in (WESTERN if codec == "cp1252" else WESTERN + OTHERS)]

    assert [decode_file(text.encode(codec)).text for text in texts] == texts


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_at_the_end_of_a_long_file(codec):
    text = "0.1,run\n" * 50_000 + "0.2,été\n"

    assert decode_file(text.encode(codec)).text == text


def test_a_polish_table_that_passes_for_windows_1252_gets_a_warning():
    [note] = decode_file("name\nżółw\n".encode("cp1250")).notes("t.csv")

    assert note.startswith("t.csv was read as Windows-1252.")


@given(st.binary())
def test_any_bytes_give_text_or_the_documented_error(data):
    with suppress(UnicodeError):
        assert "\r" not in decode_file(data).text


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_a_line_of_a_log_keeps_its_letters(codec):
    line = "Erreur : l’œuvre coûte 5 € – Größe"

    assert one_line(decode(line.encode(codec))) == line
