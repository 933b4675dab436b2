import pytest
import spacy
from spacy.tokens import Doc

from gencner import GencnerError


@pytest.fixture
def build(tiny_store):
    """Nothing here imports the component: spaCy finds it by its entry point."""

    def build(**config):
        nlp = spacy.blank("en")
        nlp.add_pipe("gencner", config={"adapters": str(tiny_store), "mode": "fast", **config})
        return nlp

    return build


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


def test_it_sets_entities_and_scores(build):
    docs = list(build(labels=["person"]).pipe(["Mira Olsen left.", "", "Then Ravi arrived."]))
    assert [entities(doc) for doc in docs] == [[("Mira Olsen", "person")], [], [("Ravi", "person")]]
    restored = Doc(docs[0].vocab).from_bytes(docs[0].to_bytes())
    spans = restored.spans["gencner"]
    assert [span.text for span in spans] == ["Mira Olsen"] and 0.5 <= spans.attrs["scores"][0] <= 1


def test_a_span_grows_to_whole_tokens_and_keeps_its_offsets(build):
    nlp = build()
    doc = nlp(Doc(nlp.vocab, words=["Ada left", "."], spaces=[False, False]))
    assert entities(doc) == [("Ada left", "person")]
    assert doc.spans["gencner"].attrs["offsets"] == [[0, 3]]


def test_earlier_entities_stay(build):
    nlp = build(labels=["person"])
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "SHIP", "pattern": "Olsen"}])
    doc = nlp("Mira Olsen left. Ravi left.")
    assert entities(doc) == [("Olsen", "SHIP"), ("Ravi", "person")]
    assert [span.text for span in doc.spans["gencner"]] == ["Mira Olsen", "Ravi"]


def test_a_saved_pipeline_loads_again(build, tmp_path):
    build().to_disk(tmp_path / "nlp")
    assert entities(spacy.load(tmp_path / "nlp")("Ada left.")) == [("Ada", "person")]


def test_a_wrong_label_is_refused_at_once(build):
    with pytest.raises(GencnerError, match="Unknown label"):
        build(labels=["planet"])
