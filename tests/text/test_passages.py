import pytest
from hypothesis import given
from hypothesis import strategies as st

from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import to_examples
from gencner.text.passages import split_passages
from gencner.text.scripts import language_of


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("We met Q. Z. Amari there.", "Q. Z. Amari"),
        ("She left Brightway Intl. Holdings in May.", "Brightway Intl. Holdings"),
        ("They hired Zap! Couriers last year.", "Zap! Couriers"),
        ("Ask for Odile\nBrandt at the desk.", "Odile\nBrandt"),
        ("Er kam am 3. Oktober an.", "3. Oktober"),
    ],
)
def test_a_mention_across_a_doubtful_end_is_learned_whole(text, name):
    start = text.index(name)
    (example,) = to_examples([Document(text, (Mention(start, start + len(name), "x"),))], split_passages)
    ((first, end, _),) = example.spans
    assert "".join("".join(example.words[first:end]).split()) == "".join(name.split())


@pytest.mark.parametrize("text", ["Ada Lund\n\nOslo is far.", "It was postponed. Ada agreed."])
def test_a_sure_end_parts_passages(text):
    assert len(split_passages(text)) == 2


def test_the_layout_reaches_the_model_whatever_the_line_ends():
    for end in ("\n", "\r\n", "\r", " \n"):
        (passage,) = split_passages(f"Ada\tOslo{end}Ines Lund")
        assert passage.marked_forms == ("Ada", "\tOslo", "\nInes", "Lund")
        assert passage.sentences == [(0, 2), (2, 4)]


def test_a_footnote_is_a_word_of_its_own_and_a_code_is_not():
    (passage,) = split_passages("Bergen12 Oslo² B12 3M H2O")
    assert passage.forms == ("Bergen", "12", "Oslo", "2", "B12", "3M", "H2O")


@given(
    st.lists(
        st.sampled_from(["Ada", "Lund3", "A.", "went", "postponed.", "!", "\n", "\n\n", "\t"]), max_size=300
    )
)
def test_each_word_is_owned_once_and_lies_in_one_of_its_windows_sentences(parts):
    text, owned = " ".join(parts), []
    for window in split_passages(text):
        owned += [text[window.words[at].start : window.words[at].end] for at in window.owned]
        assert set(window.owned) <= {at for sentence in window.sentences for at in range(*sentence)}
    assert "".join(owned) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "language"), [("Zoë left.", "en"), ("Πού είσαι; Εδώ, Ada.", "el"), ("👍", "en")]
)
def test_the_splitter_is_told_the_language_of_the_script(text, language):
    assert language_of(text) == language


def test_a_greek_question_mark_ends_a_sentence():
    assert sum(len(window.sentences) for window in split_passages("Πού είναι η Άννα; Είναι στην Αθήνα.")) == 2
