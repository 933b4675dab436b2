import pytest
from lxml import html

import gencner
from gencner import Entity, GencnerError, Result

ADA = Result("Ada left.", [Entity(0, 3, "Ada", "person", 0.9)])


def test_a_result_shows_its_entities_and_its_text_stays_text():
    entities = [Entity(0, 9, "<i>Lund</i>", '"><u>club', 0.9), Entity(3, 7, "Lund", "location", 0.8)]
    shown = html.fromstring(Result("<i>Lund & <script>", entities, ["<img>"])._repr_html_())
    assert {element.tag for element in shown.iter()} == {"div", "mark", "b", "small"}
    assert [label.text for label in shown.iter("b")] == ["location", '"><u>club']
    for label in list(shown.iter("b")):
        label.drop_tree()
    assert shown.text_content() == "<i>Lund & <script>warning: <img>"
    assert shown.xpath("//mark/mark/text()") == ["Lund"]


def test_a_data_frame_has_a_row_for_each_entity():
    frame = gencner.to_dataframe(iter([Result("Hm."), ADA]))
    assert frame.to_dict("records") == [{"document": 1, **ADA.entities[0].to_dict(), "source": "filter"}]
    assert gencner.to_dataframe(ADA)["document"].tolist() == [0]
    assert gencner.to_dataframe([]).dtypes.equals(frame.dtypes)


def test_texts_are_not_results():
    with pytest.raises(GencnerError, match=r"extractor\.pipe.*got str"):
        gencner.to_dataframe(["Ada left."])
