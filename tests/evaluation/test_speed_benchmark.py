"""The benchmark's own logic. Its timings are never asserted."""

import re
import sys
from pathlib import Path

import pytest
from transformers import AutoModelForTokenClassification

from eval.speed.__main__ import SECTIONS, main
from eval.speed.decoding import Unpacked
from eval.speed.floor import NodeCounter
from eval.speed.peers import without_excerpts
from eval.speed.report import Section, Target
from eval.speed.setting import Setting, first_tasks, with_tasks
from eval.speed.timing import one_at_a_time, race, tagger_of
from eval.speed.watching import watched
from gencner.corpus.reading import read_labelled
from gencner.entities import MODES
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.protocols import curricula
from gencner.evaluation.results import digest
from gencner.evaluation.spec import read_spec
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.learning.presets import PRESETS
from gencner.learning.task_data import TaskData
from gencner.store.store import Store
from support import tiny, toy


@pytest.fixture(scope="module")
def models(tiny_store):
    return LoadedModels(Store.open(tiny_store), "local")


def test_unpacked_sequences_give_the_same_entities_from_more_tokens(models, toy_file):
    texts = [document.text for document in read_labelled(toy_file).documents[:20]]
    counters = [NodeCounter(models.generator.engine) for _ in range(2)]
    packed, unpacked = (
        tagger_of(Pipeline(LoadedModels(models.store, engine)), Options("generate"))(texts)
        for engine in (counters[0], Unpacked(counters[1]))
    )
    assert packed == unpacked and any(packed)
    with_tree, without = (sum(map(len, counter.trees.values())) for counter in counters)
    assert without > 1.5 * with_tree


def test_each_system_gets_its_own_f1(models, toy_file):
    documents = read_labelled(toy_file).documents[:40]
    one_task = Pipeline(models.for_version(first_tasks(models.store, 1)))
    taggers = {
        "people": one_at_a_time(tagger_of(one_task, Options("fast"))),
        "none": lambda texts: [[]] * len(texts),
    }
    timed = race(taggers, documents, ["person"], repeats=1)
    assert timed["people"].f1 > 90 and timed["none"].f1 == 0
    assert race(taggers, documents, ["location"], repeats=1)["people"].f1 == 0


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        (Target("", 2.0, 2), "met"),
        (Target("", 1.9, 2), "missed"),
        (Target("", 1.4, 1.3, at_most=True), "missed"),
        (Target("", 9, 2, counts=False), "missed: under 0.5 F1 above `fast`"),
    ],
)
def test_verdicts(target, verdict):
    assert target.cells()[-1] == verdict


def test_the_conll_store_and_the_llm_comparison_have_the_same_data(tmp_path, monkeypatch):
    (tmp_path / "conll2003").mkdir()
    for split, sentences in (("train", 3300), ("dev", 600), ("test", 1)):
        rows = "".join(f"Unit{n} B-organisation\nhired O\nAda B-person\n\n" for n in range(sentences))
        (tmp_path / "conll2003" / f"{split}.txt").write_text(rows)
    drawn = []
    monkeypatch.setitem(SECTIONS, "conll", lambda s: drawn.append(s.conll_data()) or Section("", "", [], []))
    main(tmp_path, "conll", tmp_path / "out", tmp_path / "work")
    spec = read_spec(Path(__file__).parents[2] / "eval" / "conll-llm.toml")
    (curriculum,) = curricula(spec.protocol, spec.sample, DataFolder(tmp_path, {}))
    assert digest(drawn) == digest(curriculum.tasks(seed=0))


def test_the_plain_store_shows_whole_sentences_at_the_same_bands(tiny_store):
    store = Store.open(tiny_store)
    calibration = store.manifest.tasks[0].calibration
    narrowed = calibration.model_copy(
        update={"band": calibration.band.model_copy(update={"context": (6, 3)})}
    )
    store = with_tasks(
        store, [task.model_copy(update={"calibration": narrowed}) for task in store.manifest.tasks]
    )
    for task, plain in zip(store.manifest.tasks, without_excerpts(store).manifest.tasks, strict=True):
        band = task.calibration.band
        assert plain.calibration.band.model_dump() == band.model_dump() | {"context": (96, 96)}


@pytest.fixture
def run_section(tmp_path, tiny_store, tiny_models, toy_file, monkeypatch):
    """Runs it on the tiny store and the toy sentences, and gives its rows by their first cells."""
    documents = read_labelled(toy_file).documents
    data = TaskData("toy", ("person",), documents[:8], documents[:8])
    monkeypatch.setattr(Setting, "store", lambda setting, name: Store.open(tiny_store))
    monkeypatch.setattr(Setting, "sample", lambda setting, corpus, split, size: documents[:size])
    monkeypatch.setattr(Setting, "conll_data", lambda setting: data)
    monkeypatch.setitem(PRESETS, "cpu", tiny.preset(2, 2))
    bert = tmp_path / "bert"
    AutoModelForTokenClassification.from_pretrained(tiny_models["encoder"]).save_pretrained(bert)
    tokenizer = tiny.tokenizer(framed=True)
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.save_pretrained(bert)

    def run(name):
        options = {"base_model": str(tiny_models["base_model"]), "bert": str(bert)}
        main(
            tmp_path,
            name,
            tmp_path,
            tmp_path / "work",
            **options,
            sentences=20,
            generated=10,
            alone=2,
            repeats=1,
        )
        lines = (tmp_path / f"{name}.md").read_text().splitlines()
        rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line[:1] == "|"]
        return {first: rest for first, *rest in rows}

    return run


def test_the_throughput_section_sets_each_f1_against_the_plain_one(run_section):
    rows = run_section("conll")
    f1 = {name: float(rows[name][1]) for name in ("`fast`", "`fast`, plain", "`cascade`", "`cascade`, plain")}
    lost = max(f1["`fast`, plain"] - f1["`fast`"], f1["`cascade`, plain"] - f1["`cascade`"])
    assert min(f1.values()) > 50
    assert float(rows["F1 lost against plain"][0]) == pytest.approx(lost, abs=0.011)


def test_the_latency_section_scores_the_baseline_on_its_own_answers(run_section):
    rows = run_section("latency")
    assert float(rows["AutoReg-Struct"][1]) == 0 < float(rows["`generate`"][1])  # it trained for two steps


def test_the_budget_section_draws_its_plot(run_section, tmp_path):
    rows = run_section("budget")
    assert all(float(rows[budget][1]) > 50 for budget in ("0", "1"))
    assert (tmp_path / "budget.png").read_bytes().startswith(b"\x89PNG")


def test_the_floor_section_counts_the_work_of_each_mode(run_section, monkeypatch):
    monkeypatch.setattr("eval.speed.floor._best_rate", lambda multiply, operations: 1e6)
    rows = run_section("floor")
    assert 0 < float(rows["`fast`"][0]) < float(rows["`cascade`"][0])


def test_the_adapters_section_has_a_row_for_the_base_model_alone(run_section):
    assert list(run_section("adapters"))[2:] == ["0", "1", "4", "8"]


def test_the_sections_on_more_tasks_learn_their_stores_and_run_them(tmp_path, tiny_models, monkeypatch):
    corpus = tmp_path / "fewnerd-16k"
    corpus.mkdir()
    for split in ("train", "dev", "test"):
        (corpus / f"{split}.txt").write_text("Ada\tperson-actor\nleft\tO\nCork\tlocation-park\n\n" * 4)
    monkeypatch.setitem(PRESETS, "cpu", tiny.preset(2, 2))
    monkeypatch.setattr("eval.speed.setting.FEWNERD_TYPES", ("person", "location"))
    monkeypatch.setattr("eval.speed.tasks.TASK_COUNTS", (1, 8))
    models = {name: str(folder) for name, folder in tiny_models.items()}
    monkeypatch.setattr("gencner.learning.background._shipped", lambda: toy.BACKGROUND)
    main(tmp_path, "tasks,quick", tmp_path / "out", tmp_path / "work", **models, repeats=1)
    written = (tmp_path / "out" / "tasks.md").read_text()
    assert all(f"| `{mode}` | {count} |" in written for mode in MODES for count in (1, 8))
    assert re.findall(r"^\| (\d+) \|", (tmp_path / "out" / "quick.md").read_text(), re.M) == ["1", "2"]
    (quick,) = (tmp_path / "work").glob("*/quick-*/store")
    assert [task.adapter for task in Store.open(quick).manifest.tasks] == [None, None]


def test_a_commands_peak_memory_leaves_out_the_benchmarks_own():
    held = b"x" * 400_000_000
    holding = "import time; held = b'x' * 100_000_000; time.sleep(1)"
    assert 100e6 < watched(sys.executable, "-c", holding).peak < len(held)
