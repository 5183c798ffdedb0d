from hypothesis import strategies as st

_JUNK = st.one_of(
    st.text(max_size=6),
    st.sampled_from(
        ["\n", '"', "null", "-1", "9" * 30, "[]", "{}", "\udcff", "\x1b[2J", "²", "<", "|", " = ", "1e999"]
    ),
)


@st.composite
def damaged(draw, *texts):
    """One of the recordings, cut short or with pieces replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        length = draw(st.sampled_from([0, 1, 2, 5, 40, len(text)]))
        text = text[:start] + draw(_JUNK) + text[start + length :]
    return text
