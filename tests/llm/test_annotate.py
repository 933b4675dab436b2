import json
import threading

import pytest

import gencner
from gencner.corpus.reading import read_labelled
from gencner.errors import EngineError, InputError
from support import toy
from support.chat_server import completion, naming


@pytest.fixture
def annotate(server, tmp_path):
    def run(texts, **options):
        defaults = {"labels": ["person", "drug"], "output": tmp_path / "out.jsonl", "parallel": 1}
        return gencner.annotate(texts, url=server.url, model="big", **defaults | options)

    return run


def written(tmp_path):
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]


def test_a_table_becomes_a_marked_file_with_the_right_offsets(command, server, tmp_path):
    records = toy.records(12)
    (tmp_path / "texts.csv").write_text(
        "id,text\n" + "".join(f"n{n},{r['text']}\n" for n, r in enumerate(records))
    )
    printed = command(
        "annotate",
        tmp_path / "texts.csv",
        "--labels",
        ", ".join(toy.NAMES),
        "--output",
        tmp_path / "out.jsonl",
    )
    gold = read_labelled(toy.write_jsonl(tmp_path / "gold.jsonl", records))
    assert read_labelled(tmp_path / "out.jsonl").documents == gold.documents
    assert [(r["id"], r["model_labelled"]) for r in written(tmp_path)] == [
        (f"n{n}", "big") for n in range(12)
    ]
    assert set(server.questions) == {record["text"] for record in records}
    assert "12 of 12 texts are model-labelled" in printed.out
    assert f"{gold.labels['person']} person" in printed.out


def test_a_long_text_is_asked_in_passages_and_keeps_its_offsets(annotate, server, tmp_path):
    text = "".join(f"On day {day}, “Ines” took codeine.\r\n" for day in range(150))
    report = annotate([text, " ", "Half an emoji \ud83d hid Ada."])
    long, blank, broken = written(tmp_path)
    assert [text[e["start"] : e["end"]] for e in long["entities"]] == ["Ines", "codeine"] * 150
    assert all(question in text and question.endswith(".") for question in server.questions[:3])
    assert (report.usage.requests, blank["entities"]) == (4, [])
    assert (broken["text"][14], broken["entities"][0]["start"]) == ("\ud83d", 20)


def test_what_could_not_be_aligned_is_counted_and_kept(annotate, server, tmp_path):
    server.replies.append(naming(("Ada", "person"), ("Ada Byron", "person"), ("Oslo", "city")))
    report = annotate(["Ada left Oslo."])
    assert report.mentions == {"person": 1, "drug": 0}
    assert report.unaligned == {"not in the text": 1, "label not asked for": 1}
    assert [lost["text"] for lost in written(tmp_path)[0]["unaligned"]] == ["Ada Byron", "Oslo"]


def test_a_job_that_stopped_asks_only_for_the_rest(annotate, server, tmp_path):
    texts = ["Ada left.", "Ines left.", "Tavi left."]
    server.replies += [naming(("Ada", "person")), (401, {})]
    with pytest.raises(EngineError):
        annotate(texts)
    assert not (tmp_path / "out.jsonl").exists()
    report = annotate(texts)
    assert server.questions == [*texts[:2], *texts[1:]]
    assert (report.mentions["person"], report.usage.cached, report.usage.output_tokens) == (3, 1, 21)
    assert annotate(texts, fresh=True).usage.cached == 0


@pytest.mark.parametrize("reply", [completion("[]", "length"), completion("I cannot \x1b[2Jsay.")])
def test_a_failed_text_is_not_learned_as_empty_and_is_retried(command, server, tmp_path, reply):
    texts = toy.write_jsonl(tmp_path / "texts.jsonl", [{"text": "Ada left."}, {"text": "Ines left."}])
    arguments = ("annotate", texts, "--labels", "person", "--output", tmp_path / "out.jsonl", "--parallel", 1)
    server.replies.append(reply)
    printed = command(*arguments, status=3)
    assert "retry the 1" in printed.err
    assert "\x1b" not in printed.err
    assert [d.text for d in read_labelled(tmp_path / "out.jsonl").documents] == ["Ines left."]
    command(*arguments)
    assert server.questions == ["Ada left.", "Ines left.", "Ada left."]
    assert read_labelled(tmp_path / "out.jsonl").labels == {"person": 2}


def test_examples_are_read_in_the_encoding_of_the_texts(command, server, tmp_path):
    texts, examples = tmp_path / "texts.csv", tmp_path / "examples.csv"
    texts.write_bytes("id,text\r\n1,Zoë left.\r\n".encode("cp1252"))
    examples.write_bytes("text;mention;label\r\nRené came.;René;person\r\n".encode("cp1252"))
    options = ("--labels", "person", "--examples", examples, "--encoding", "cp1252")
    command("annotate", texts, *options, "--output", tmp_path / "out.jsonl")
    assert [turn["content"] for turn in server.requests[0]["messages"][1::2]] == ["René came.", "Zoë left."]


def test_a_bad_record_is_named_and_the_others_are_labelled(command, tmp_path):
    (texts := tmp_path / "texts.jsonl").write_text('{"text": "Ada left."}\n{"text": \n')
    printed = command("annotate", texts, "--labels", "person", "--output", tmp_path / "out.jsonl", status=3)
    assert "texts.jsonl:2" in printed.err
    assert "1 of 2 texts" in printed.out


def test_a_model_that_never_answers_usably_is_stopped_early(annotate, server):
    server.answer = lambda request: completion("Hello!")
    with pytest.raises(EngineError, match=r"first 20 texts.*Hello"):
        annotate([f"Text {number}" for number in range(2000)])
    assert len(server.requests) == 20


def test_corrections_are_not_overwritten(annotate, server, tmp_path):
    annotate(["Ada left."])
    path = tmp_path / "out.jsonl"
    path.write_text(corrected := path.read_text().replace("person", "drug"))
    with pytest.raises(InputError, match="--overwrite"):
        annotate(["Ines left."])
    assert (path.read_text(), len(server.requests)) == (corrected, 1)
    annotate(["Ines left."], overwrite=True)
    assert written(tmp_path)[0]["text"] == "Ines left."


def test_a_description_reaches_the_model_and_stays_out_of_the_label(annotate, server, tmp_path):
    report = annotate(["Ines took codeine."], labels=["person", "drug: a medicine"], instructions="Be brief.")
    instruction = server.requests[0]["messages"][0]["content"]
    assert "person, drug." in instruction and instruction.endswith("drug: a medicine\nBe brief.")
    assert [entity["label"] for entity in written(tmp_path)[0]["entities"]] == ["person", "drug"]
    assert report.mentions == {"person": 1, "drug": 1}


def test_instructions_and_examples_reach_the_model(annotate, server, tmp_path):
    rows = [toy.record("Snow fell.")] * 9 + [toy.record("[Ada](PER) left [Lund](location).")]
    examples = toy.write_jsonl(tmp_path / "examples.jsonl", rows)
    options = {"labels": ["person"], "examples": examples, "shots": 1, "instructions": "Skip titles."}
    with pytest.raises(InputError, match=r"no mention of person.*--map"):
        annotate(["Ines came."], **options)
    annotate(["Ines came."], label_map="PER=person", **options)
    instruction, *turns = (turn["content"] for turn in server.requests[0]["messages"])
    assert instruction.endswith("Skip titles.")
    assert turns == ["Ada left Lund.", '[{"text": "Ada", "label": "person"}]', "Ines came."]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("Ada left.", {}, "several texts"),
        (["Ada", None], {}, "Text 2 must be a string"),
        ([], {}, "no text"),
        (["Ada"], {"labels": [" "]}, "at least one label"),
        (["Ada"], {"labels": ["drug " * 20]}, "NAME: DESCRIPTION"),
        (["Ada"], {"output": "labels.csv"}, r"no \.jsonl file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_asked(annotate, server, texts, options, message):
    with pytest.raises(InputError, match=message):
        annotate(texts, **options)
    assert not server.requests


def test_an_interrupted_job_sends_no_more_requests(annotate):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:  # its traceback keeps the job's frames alive
        annotate([f"Text {number}" for number in range(500)], on_progress=interrupt)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gencner-llm")], stop
