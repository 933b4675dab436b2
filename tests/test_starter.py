import pytest

import gencner
from gencner import Extractor
from gencner.entities import MODES
from gencner.store.store import Store
from support import toy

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


@pytest.mark.parametrize(
    "marked",
    [
        "Hi [Marta](person),\n\nThe parcel left on time.\n\nKind regards,\n[Owen Pryce](person)",
        "The lease was drawn up by [K. T. Okoro](person) in [Nairobi](location).",
        "Present:\n[Hana Sato](person)\n[Pedro Alves](person)\n[Greta Holm](person)",
        "[Hana Sato](person)\t[Lisbon](location)\n[Pedro Alves](person)\t[Tokyo](location)",
        "After a long search the committee finally settled on [Margaret\nOyelaran](person) as its chair.",
        "Most of the wool was shipped to [Flanders](location)14 and sold there.",
    ],
)
def test_everyday_layouts(starter, marked):
    record = toy.record(marked.replace("\n", "¶"))
    found = starter.extract(record["text"].replace("¶", "\n")).entities
    assert [{"start": e.start, "end": e.end, "label": e.label} for e in found] == record["entities"]


def test_labels_are_found_by_name_and_the_most_specific_wins(starter):
    text = "The physicist Niels Bohr caught influenza in Copenhagen."

    def found(**options):
        return [(entity.text, entity.label) for entity in starter.extract(text, **options).entities]

    assert found(find=["disease: an illness"]) == [("influenza", "disease")]
    assert found(find=["human", "scientist"], labels=["location"]) == [
        ("Niels Bohr", "scientist"),
        ("Copenhagen", "location"),
    ]
    assert starter.extract(text, find=["person"]) == starter.extract(text, labels=["person"])


def test_short_queries_teach_a_label_that_leaves_places_alone(tmp_path):
    cuisines = ["italian", "thai", "german", "mexican", "irish", "greek", "korean", "french"]
    shapes = [
        "cheap [{}](cuisine) food near me",
        "find a [{}](cuisine) place open late",
        "any good [{}](cuisine) nearby",
    ]
    rows = [toy.record(shape.format(cuisine)) for shape in shapes for cuisine in cuisines]
    store = Store.open().copy_to(tmp_path / "store").root
    gencner.learn("dining", train=rows, quick=True, adapters=store)
    results = Extractor.load(store).pipe(["She moved from Cork to Germany.", "cheap spanish food near me"])
    assert [[e.label for e in result.entities] for result in results] == [["location"] * 2, ["cuisine"]]
