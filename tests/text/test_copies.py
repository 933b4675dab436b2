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


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("Write to ann.kim@acme.com", ["Write to ann.lee@acme.com", "Write to bob.kim@acme.com"]),
        ("ping 192.168.0.1 now", ["ping 10.0.0.1 now", "ping 192.168.1.5 now"]),
        ("Pay 12.75 now", ["Pay 12.50 now", "Pay 30.75 now"]),
        ("Due 11/2/2024", ["Due 1/12/2024"]),
        ("We use C# here", ["We use C++ here"]),
    ],
)
def test_a_text_from_the_same_template_is_no_copy(text, known):
    assert text not in KnownTexts(known)
