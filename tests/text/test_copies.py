import pytest

from gencner.text.copies import KnownTexts

KNOWN = KnownTexts(["Dr. Zoë said, “I don’t know.” Then she left!", "It rained.", "他来了。她走了。"])


@pytest.mark.parametrize(
    "text",
    [
        "Dr . Zoë said , `` I do n't know . ''",
        "Dr. Zoe\u0308 said,\r\n“I don’t know.”",
        "Then she left! It rained.",
        "她 走 了 。",
    ],
)
def test_a_copy_is_known_however_it_was_saved(text):
    assert text in KNOWN


@pytest.mark.parametrize("text", ["Then she left! It snowed.", "Then she", "Then he left!", "", "..."])
def test_a_text_with_anything_new_or_with_nothing_is_not_known(text):
    assert text not in KNOWN
