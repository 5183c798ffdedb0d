"""Changing a named value in a shell line."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.submission.arguments import values_in, with_values, without_secrets


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("fit  --lr 0.1 $HOME/é > out", "fit  --lr 5 $HOME/é > out"),
        ("fit --lr=0.1 --lr-decay 2", "fit --lr=5 --lr-decay 2"),
        ("fit +lr=0.1 model.lr=2", "fit +lr=5 model.lr=2"),
        ("lr=0.1 fit", "lr=5 fit"),
        ("cd x && export lr='a b'; fit --lr -1", "cd x && export lr=5; fit --lr 5"),
        ("srun bash -c 'fit --lr 0.1 | tee $LOG'", "srun bash -c 'fit --lr 5 | tee $LOG'"),
        ("fit --note 'try --lr 0.1' --lr --fast", "fit --note 'try --lr 0.1' --lr --fast"),
    ],
)
def test_a_value_changes_in_its_place_and_the_rest_stays(line, changed):
    assert with_values(line, {"lr": "5"}) == changed


TEXTS = st.text(st.sampled_from("ab 1'\"$;\\\n*é=#(`"), max_size=8)


@given(old=TEXTS, new=TEXTS, other=TEXTS, is_joined=st.booleans())
def test_any_value_reaches_the_program_as_text(old, new, other, is_joined):
    def words(value):
        return ["fit", *([f"--lr={value}"] if is_joined else ["--lr", value]), "--note", other]

    changed = with_values(shlex.join(words(old)), {"lr": new})

    assert shlex.split(changed) == words(new)
    assert values_in(changed)["lr"] == new


def test_secrets_are_masked_and_other_values_are_not():
    shown = without_secrets("fit --api-key abc HF_TOKEN=abc --db pg://me:abc@host --max-tokens 5 --tokenizer bpe")

    assert "abc" not in shown and shown.endswith("--max-tokens 5 --tokenizer bpe")
