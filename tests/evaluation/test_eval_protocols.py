"""Which sentences and labels each step may see."""

import json
from collections import Counter
from pathlib import Path

import pytest

from gencner.corpus.documents import Document, Mention
from gencner.errors import InputError
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.protocols import allocate, curricula, fg_pg_tasks, slice_greedily
from gencner.evaluation.spec import Spec, read_spec
from support import toy

SPECS = Path(__file__).parents[2] / "eval"
FILES = {"train": "train.jsonl", "dev": "dev.jsonl", "test": "test.jsonl"}
SPANKL = FILES | {
    "kind": "spankl",
    "tasks": {"people": ["person"], "places": ["loc*", "organization"]},
    "orders": {"forth": [0, 1], "back": [1, 0]},
}
FG_PG = FILES | {"kind": "fg-pg", "setting": "FG-2-PG-1"}


@pytest.fixture
def build(tmp_path):
    for seed, (name, count) in enumerate({"train": 101, "dev": 60, "test": 30}.items()):
        toy.write_jsonl(tmp_path / f"{name}.jsonl", toy.records(count, seed))

    def build(protocol, **more):
        spec = Spec(title="Toy", protocol=protocol, methods={"fse": {"kind": "fse"}}, **more)
        return curricula(spec.protocol, spec.sample, DataFolder(tmp_path, spec.sha256))

    return build


def labels_in(documents):
    return {mention.label for document in documents for mention in document.mentions}


def lines_of(documents):
    return [document.line for document in documents]


def test_allocation_matches_spankls_published_ontonotes_dev_file():
    task_ids = allocate(8528, 6)
    assert task_ids[:20] == [0, 5, 5, 4, 4, 4, 1, 2, 4, 3, 3, 1, 4, 4, 1, 5, 0, 2, 5, 1]
    assert [Counter(task_ids)[task] for task in range(6)] == [1421] * 5 + [1423]


def test_split_gives_each_task_its_own_part_with_its_own_labels_in_any_order(build):
    forth, back = build(SPANKL)
    people, places = forth.tasks(seed=0)
    assert sorted(lines_of(people.train) + lines_of(places.train)) == list(range(1, 102))
    assert (len(people.train), len(people.dev)) == (50, 30)
    assert labels_in(people.train) == labels_in(people.dev) == {"person"}
    assert labels_in(places.train) == {"location", "organization"}
    assert any(not document.mentions for document in people.train)
    assert back.tasks(seed=0) == [places, people]


def test_filter_takes_every_sentence_with_a_mention_and_no_other(build):
    people, places = build(SPANKL | {"training": "filter"})[0].tasks(seed=0)
    holders = [
        n for n, r in enumerate(toy.records(101), 1) if any(e["label"] == "person" for e in r["entities"])
    ]
    assert lines_of(people.train) == holders
    assert set(holders) & set(lines_of(places.train))
    assert all(document.mentions for document in [*places.train, *places.dev])


def test_the_upper_bound_sees_the_union_so_far_with_all_labels_so_far(build):
    curriculum = build(SPANKL | {"training": "filter"})[0]
    (people, places), (first, second) = curriculum.tasks(0), curriculum.tasks(0, cumulative=True)
    assert first == people
    assert sorted(lines_of(second.train)) == sorted({*lines_of(people.train), *lines_of(places.train)})
    assert labels_in(second.train) == labels_in(second.dev) == {"person", "location", "organization"}


def test_spankls_released_layout_is_read_with_its_stored_tasks(build, tmp_path):
    forms = [[0, 2], [0, "Ann Lee"], [0, 2, "Ann Lee"], [0, 2]]
    rows = [
        {
            "text": "Ann Lee left New York",
            "ent_dct": {"PERSON": [form, form], "GPE": [[3, 5]]},
            "task_id": task,
        }
        for form, task in zip(forms, [1, 0, 0, 0], strict=True)
    ]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a_task.jsonl").write_bytes("".join(f"{json.dumps(row)}\r\n" for row in rows).encode())
    protocol = SPANKL | dict.fromkeys(FILES, "a_task.jsonl") | {"tasks": {"a": ["PERSON"], "b": ["GPE"]}}
    people, places = build(protocol)[0].tasks(seed=0)
    assert [document.mentions for document in people.train] == [(Mention(0, 7, "PERSON"),)] * 3
    assert [(document.line, document.mentions) for document in places.train] == [
        (1, (Mention(13, 21, "GPE"),))
    ]


def test_fg_pg_has_its_slice_for_training_and_all_of_dev_with_the_new_labels(build, tmp_path):
    slices = [list(range(50)), list(range(50, 70)), list(range(80, 101))]
    (tmp_path / "slices.json").write_text(json.dumps({"FG-2-PG-1": slices}))
    (curriculum,) = build(FG_PG | {"slices": "slices.json"})
    tasks = curriculum.tasks(seed=0)
    assert [data.labels for data in tasks] == [("drug", "location"), ("organization",), ("person",)]
    for data, positions in zip(tasks, slices, strict=True):
        assert lines_of(data.train) == [position + 1 for position in positions]
        assert len(data.dev) == 60
        assert labels_in(data.train) == labels_in(data.dev) == set(data.labels)


@pytest.mark.parametrize(
    ("labels", "setting", "steps"),
    [
        (4, "FG-1-PG-1", 4),
        (4, "FG-2-PG-1", 3),
        (16, "FG-2-PG-2", 8),
        (16, "FG-8-PG-2", 5),
        (18, "FG-8-PG-1", 11),
    ],
)
def test_a_setting_has_the_published_number_of_steps(labels, setting, steps):
    assert len(fg_pg_tasks([f"type{n:02}" for n in range(labels)], setting)) == steps


def test_greedy_slicing_serves_the_rarest_label_until_its_slice_is_full():
    held = ["ab", "b", "ab", "a", "a", "a", "a"]
    documents = [Document("xy", tuple(Mention(0, 1, label) for label in labels)) for labels in held]
    assert slice_greedily(documents, [["a"], ["b"]]) == [[3, 4, 5], [0, 1, 2]]


def test_a_sequence_scores_each_task_on_its_own_test_file(build):
    tasks = {
        "people": FILES | {"labels": ["person"]},
        "drugs": FILES | {"test": "dev.jsonl", "labels": ["medicine"], "map": "drug=medicine"},
    }
    (curriculum,) = build({"kind": "sequence", "tasks": tasks}, sample={"train": 80, "test": 40})
    assert [(len(step.train), step.tested) for step in curriculum.steps] == [
        (80, range(30)),
        (80, range(30, 70)),
    ]


def test_without_a_dev_file_a_sample_of_train_is_all_the_labelled_text_that_a_task_sees(build):
    tasks = {"all": {"train": "train.jsonl", "test": "test.jsonl"}}
    (step,) = build({"kind": "sequence", "tasks": tasks}, sample={"train": 40})[0].steps
    assert len(step.train) + len(step.dev) == 40
    assert 0 < len(step.dev) < 10


def test_a_task_without_a_dev_file_holds_out_a_part_of_train(build):
    tasks = {"all": {"train": "train.jsonl", "test": "test.jsonl"}}
    (step,) = build({"kind": "sequence", "tasks": tasks})[0].steps
    assert step.dev
    assert sorted(lines_of(step.train) + lines_of(step.dev)) == list(range(1, 102))


@pytest.mark.parametrize(
    ("protocol", "more", "message"),
    [
        (FG_PG | {"setting": "FG-1-PG-2"}, {}, "does not divide the 4 labels"),
        (FG_PG | {"slices": "dev.jsonl"}, {}, "holds 3 lists"),
        (FG_PG | {"slices": "gone.json"}, {}, "gone.json does not exist"),
        (FG_PG, {"sample": {"test": 1}}, "1 test sentences of task .* hold none of its labels"),
        (FG_PG | {"test": "gone.txt"}, {}, "does not exist"),
        (FG_PG, {"sha256": {"dev.jsonl": "00"}}, "not the file that the spec was written for"),
        (FG_PG, {"sample": {"dev": 1}}, "hold none of its labels"),
        (SPANKL | {"tasks": {"a": ["PER"], "b": ["drug"]}}, {}, "has no label 'PER'"),
        (SPANKL | {"tasks": {"a": ["*"], "b": ["drug"]}}, {}, "several claim drug"),
    ],
)
def test_data_that_does_not_fit_the_spec_is_refused(build, protocol, more, message):
    with pytest.raises(InputError, match=message):
        build(protocol, **more)


def test_the_shipped_specs_are_valid_and_cover_the_benchmarks():
    specs = {path.stem: read_spec(path) for path in SPECS.glob("*.toml")}
    settings = {(s.protocol.train, s.protocol.setting) for s in specs.values() if s.protocol.kind == "fg-pg"}
    assert len(settings) == 10
    assert [len(specs[name].orders) for name in ("ontonotes-filter", "fewnerd-split")] == [6, 4]
    assert specs["conll-fg1-pg1"].published
    assert not specs["conll-fse-ablations"].published
    assert specs["i2b2-fg8-pg2"].methods["spt"].epochs == 20


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("seed = 1", "seed: unknown key"),
        ("[methods]\nfse = { epoch = 1 }", "epoch: unknown key"),
        ("[methods]\nfsf = {}", "'fsf'.*does not match"),
        ("[methods]\nspankl = { ablation = 'no-sampling' }", "only kind"),
        ("[defaults]\nepoch = 1", "must be a table with some of"),
        ("[protocol.orders]\nperm0 = [0, 0]", "must hold each of 0 to 7 once"),
        ("[sample]\ntest = 9\n[published]\nX = { figures = [1], source = 'y' }", "needs the same data"),
        ("seeds = [1, 1]", "a seed twice"),
        ("[defaults]\nrate = inf", "finite number"),
        ("title =", "is not TOML"),
    ],
)
def test_a_faulty_spec_is_refused_with_the_reason(tmp_path, addition, message):
    (tmp_path / "spec.toml").write_text(f"extends = '{SPECS / 'fewnerd-16k-baselines.toml'}'\n{addition}")
    with pytest.raises(InputError, match=message):
        read_spec(tmp_path / "spec.toml")


def test_published_figures_need_the_published_slices(tmp_path):
    published = (SPECS / "conll-fg1-pg1.toml").read_text()
    (tmp_path / "spec.toml").write_text(published.replace('slices = "conll2003/slices.json"', ""))
    with pytest.raises(InputError, match="given slices"):
        read_spec(tmp_path / "spec.toml")
