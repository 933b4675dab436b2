import errno
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from gencner import Extractor
from gencner.extraction.models import LoadedModels
from gencner.spanfilter import conversion, int8
from gencner.spanfilter.trunk import Trunk
from gencner.store.pretrained import Pretrained
from gencner.store.store import Store
from gencner.system import cache, hardware
from gencner.text.passages import split_passages
from support import tiny, toy

PASSAGES = [window for record in toy.records(40) for window in split_passages(record["text"])]
LABELS = ["person", "location", "organization"]

pytestmark = pytest.mark.skipif(hardware.has_gpu(), reason="int8 is for CPUs")


def scores(store, precision):
    scored = LoadedModels(Store.open(store), precision=precision).filter(PASSAGES, LABELS)
    return {
        (row, label, span): score
        for row, by_label in enumerate(scored)
        for label, spans in by_label.items()
        for span, score in spans.items()
    }


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GENCNER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_conversion_rounds_the_scores_and_keeps_the_recall(tiny_store):
    exact, rounded = scores(tiny_store, "float32"), scores(tiny_store, "auto")
    found = [key for key, score in exact.items() if score > 0.7]
    assert len(found) > 40
    assert all(rounded[key] > 0.5 for key in found)
    # The model may be so sure that rounding shows only in the doubt that is left.
    assert any(1 - rounded[key] != pytest.approx(1 - exact[key], rel=1e-3, abs=1e-6) for key in found)


def test_a_score_does_not_depend_on_the_other_sentences(tiny_store):
    passages = [*PASSAGES, *split_passages("Yes\n\nAda\n\nAda\tOslo\n\n" + "word " * 120)]
    span_filter = LoadedModels(Store.open(tiny_store)).filter
    for passage, together in zip(passages, span_filter(passages, LABELS), strict=True):
        (alone,) = span_filter([passage], LABELS)
        assert {label: pytest.approx(spans, abs=1e-5) for label, spans in alone.items()} == together


def test_a_sliding_window_longer_than_the_probes_is_kept(tmp_path):
    options = {"local_attention": 128, "pad_token_id": 0, "initializer_range": 0.2}
    trunk = Trunk(Pretrained(str(tiny.save_encoder(tmp_path, 2, "modernbert", **options)))).eval()
    sentence = ("Ada",) * 80 + ("zq",) * 16
    ((_, exact),) = trunk.run([sentence])
    conversion.convert(trunk, tmp_path)
    ((_, rounded),) = int8.load_trunk(tmp_path)([sentence])
    assert np.linalg.norm(rounded.states - exact.states) < 0.05 * np.linalg.norm(exact.states)


def test_once_converted_fast_needs_no_torch(tiny_store):
    text = toy.records(1)[0]["text"]
    expected = Extractor.load(tiny_store, mode="fast").extract(text).to_dict()["entities"]
    script = "import sys; sys.modules.update(torch=None, transformers=None)\n"
    script += "from gencner.cli import main; main()"
    command = ["extract", "--mode", "fast", "--adapters", tiny_store, "--text", text]
    output = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, check=True)
    assert json.loads(output.stdout)["entities"] == expected != []


def test_an_unfaithful_conversion_gives_way_to_float32_for_good(tiny_store, empty_cache, monkeypatch, caplog):
    monkeypatch.setattr(conversion, "MAX_ERROR", 1e-6)
    assert scores(tiny_store, "auto") == scores(tiny_store, "float32")
    assert "runs in float32" in caplog.text and not list(empty_cache.rglob("*.onnx"))
    caplog.clear()
    with mock.patch.object(conversion, "convert") as convert:
        scores(tiny_store, "auto")
    assert "would be off by" in caplog.text and not convert.called


@pytest.mark.parametrize(
    ("failure", "reason"),
    [(OSError(errno.ENOSPC, "No space"), "GENCNER_CACHE"), (MemoryError(), "MemoryError")],
)
def test_a_failed_conversion_is_done_without_and_tried_again(
    tiny_store, empty_cache, caplog, failure, reason
):
    with mock.patch.object(conversion, "_relative_error", side_effect=failure):
        assert scores(tiny_store, "auto") == scores(tiny_store, "float32")
    assert reason in caplog.text
    assert not list(empty_cache.rglob("*.onnx"))
    assert scores(tiny_store, "auto") != scores(tiny_store, "float32")


def test_one_entry_in_use_does_not_hold_up_another(empty_cache):
    with cache.derived("a", lambda folder: None) as first, cache.derived("b", lambda folder: None) as second:
        assert first.parent == second.parent == empty_cache / "derived"


def test_a_damaged_cache_is_made_again(tiny_store, empty_cache):
    expected = scores(tiny_store, "auto")
    (graph,) = empty_cache.rglob("*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    assert scores(tiny_store, "auto") == expected


def test_the_cache_keeps_what_was_used_last(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_ENTRIES", 8)
    made = []
    for key in [*"abcdefgh", "a", "i", "a", "b"]:
        with cache.derived(key, lambda folder: made.append(folder.name)):
            pass
    assert made == [*"abcdefghi", "b"]


def test_a_cache_that_cannot_be_written_is_done_without(empty_cache):
    empty_cache.write_text("a file in the folder's place")
    with cache.derived("a", lambda folder: (folder / "result").write_text("made")) as folder:
        assert (folder / "result").read_text() == "made"
    assert not folder.exists()
