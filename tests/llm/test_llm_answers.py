import pytest
from hypothesis import given
from hypothesis import strategies as st

from gencner.corpus.documents import Document
from gencner.llm.answers import Named, align, read_answer, write_answer
from gencner.llm.passages import MAX_PASSAGE_CHARS, split_passages

LABELS = ["person", "place", "side effect"]
LIST = '[{"text": "Ada", "label": "person"}]'


@pytest.mark.parametrize(
    "answer",
    [
        LIST,
        f"Here they are [1]:\n```json\n{LIST}\n```\nAsk for more [if needed].",
        f"<think>Perhaps [] will do.</think>{LIST}",
        f'{{"entities": {LIST}}}',
        f"If there were none I would answer []. Answer: {LIST}",
        f"{LIST}\nWith none it would be []",
        f'The form is [{{"text": "...", "label": "..."}}], so: {LIST}',
    ],
)
def test_the_list_is_read_whatever_surrounds_it(answer):
    assert read_answer(answer) == [("Ada", "person")]


@pytest.mark.parametrize("answer", ["[]", "There are none: [].", "Here:\n```json\n[]\n```\nNone is named."])
def test_an_empty_list_is_an_answer(answer):
    assert read_answer(answer) == []


@pytest.mark.parametrize(
    "answer",
    [
        "<think>maybe [] or not",
        f"<think>maybe {LIST}",
        "With none I would answer []. But there is Ada.",
        f"[]\nNo, wait: {LIST[:-1]}",
        f"{LIST} or {LIST.replace('Ada', 'Bo')}",
    ],
)
def test_a_reply_that_settles_on_no_list_is_unreadable(answer):
    assert read_answer(answer) is None


def test_a_number_keeps_its_digits():
    assert read_answer('[{"text": 1.50, "label": "a"}, {"text": 7, "label": "a"}]') == [
        ("1.50", "a"),
        ("7", "a"),
    ]


@pytest.mark.parametrize(
    "answer",
    ["", "I found Ada.", LIST[:-1], '[{"text": "Ada"}]', '{"person": ["Ada"], "place": []}', '[{"a":' * 9999],
)
def test_another_answer_is_unreadable_and_not_empty(answer):
    assert read_answer(answer) is None


def marked(text, *named, **options):
    mentions, unaligned = align(text, [Named(*pair.split("=")) for pair in named], LABELS, **options)
    for start, end, label in reversed(mentions):
        text = f"{text[:start]}[{text[start:end]}={label}]{text[end:]}"
    return text, [lost.reason for lost in unaligned]


@pytest.mark.parametrize(
    ("text", "named", "expected"),
    [
        ("😀 Ada's Adam met Ada", ["Ada=person"], "😀 [Ada=person]'s Adam met [Ada=person]"),
        ("Port Lund, Lund", ["Lund=person", "Port Lund=place"], "[Port Lund=place], [Lund=person]"),
        ("Port Lund", ["Port Lund=place", "Lund=person"], "[Port Lund=place]"),
        ("Lund left Lund", ["Lund=person", "Lund=place"], "[Lund=person] left [Lund=place]"),
        ("Ada, Lund", ["Ada=person: a human", "Lund=Place (a town)"], "[Ada=person], [Lund=place]"),
        ("the US told us", ["US=place"], "the [US=place] told us"),
        ("DRY\r\n MOUTH", ["dry mouth=Side_Effect"], "[DRY\r\n MOUTH=side effect]"),
        ("Rene\u0301 O’Neil", ["René O'Neil=person"], "[Rene\u0301 O’Neil=person]"),
        ("他在北京工作", ["北京=place"], "他在[北京=place]工作"),
    ],
)
def test_mentions_find_their_places(text, named, expected):
    assert marked(text, *named) == (expected, [])


@pytest.mark.parametrize(
    ("named", "reasons"),
    [
        (["Noor=person", "=person", "Lun=place"], ["not in the text"] * 3),
        (["Lund=animal"], ["label not asked for"]),
        (["Lund=person", "Lund=place"], ["given several labels"] * 2),
    ],
)
def test_what_has_no_sure_place_is_counted_and_not_guessed(named, reasons):
    assert marked("Lund, Lund and Lund", *named) == ("Lund, Lund and Lund", reasons)


def test_nested_mentions_read_back_from_the_answer_that_shows_them():
    document = Document("Port Lund", ((0, 9, "place"), (5, 9, "person")))
    mentions, _ = align(document.text, read_answer(write_answer(document)), LABELS, nested=True)
    assert tuple(mentions) == document.mentions


@given(
    st.lists(st.sampled_from(["Ada left. " * 90, "x" * 2500, "so " * 900, " " * 2100, "\n\n"]), max_size=3)
)
def test_passages_are_short_and_hold_all_the_text_once(parts):
    text = "".join(parts)
    passages = [text[start:end] for start, end in split_passages(text)]
    assert all(0 < len(passage) <= MAX_PASSAGE_CHARS for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())
