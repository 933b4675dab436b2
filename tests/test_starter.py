import pytest

from gencner import Extractor
from gencner.entities import MODES

pytestmark = pytest.mark.starter


@pytest.fixture(scope="module")
def starter():
    return Extractor.load(engine="local")


def test_it_knows_three_labels(starter):
    assert starter.labels == ["person", "location", "organization"]


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_finds_plain_entities(starter, mode):
    text = "Lena Fischer was born in Germany. She studied at Harvard University."
    found = [(entity.text, entity.label) for entity in starter.extract(text, mode=mode).entities]
    assert found == [
        ("Lena Fischer", "person"),
        ("Germany", "location"),
        ("Harvard University", "organization"),
    ]


@pytest.mark.parametrize("text", ["☀️☀️ Noor Haddad wrote.", "🎉 Noor Haddad 🎉", "Thanks, Noor Haddad👍🏽"])
def test_an_emoji_is_no_part_of_a_name(starter, text):
    assert [entity.text for entity in starter.extract(text, mode="fast").entities] == ["Noor Haddad"]


def test_the_end_of_a_long_text_is_read(starter):
    entities = starter.extract("Nothing happened. " * 600 + "Then Odile Brandt arrived.").entities
    assert [(entity.start, entity.end, entity.label) for entity in entities] == [(10805, 10817, "person")]


@pytest.mark.parametrize(
    "options", [{"mode": "fast", "precision": "float32"}, {"mode": "fast"}, {"mode": "generate"}]
)
def test_quantisation_does_not_empty_the_results(options):
    entities = Extractor.load(engine="local", **options).extract("Lena visited Cork.").entities
    assert [(e.start, e.end, e.label) for e in entities] == [(0, 4, "person"), (13, 17, "location")]
