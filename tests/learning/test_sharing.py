import hashlib
import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

import gencner
from gencner.entities import MODES
from gencner.errors import GateError, InputError, StoreError
from gencner.learning import add as adding
from gencner.learning import background
from gencner.learning.ready_made import READY_MADE
from gencner.store.store import Store

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
TEXT = "Ravi flew to Oslo. Ines joined Calder Labs. Snow closed Bergen."
FIRST, LATEST = "1" * 40, "2" * 40


@pytest.fixture
def command(run_command):
    def run(*arguments, status=0):
        printed = run_command(*arguments, status=status)
        return printed.out + printed.err

    return run


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The repository acme/ner, with a folder for each commit. `asked` has the files that were fetched."""

    class Hub:
        commits = {FIRST: tmp_path / "first", LATEST: tmp_path / "latest"}  # noqa: RUF012
        asked = []  # noqa: RUF012

    def download(repo, name, revision=None):
        commit = {None: LATEST, "v1": FIRST}.get(revision, revision)
        if repo != "acme/ner" or commit not in Hub.commits:
            raise OSError("404 Client Error.\nRepository Not Found")
        Hub.asked.append((name, revision))
        blob, link = Hub.commits[commit] / name, tmp_path / "snapshots" / commit / name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(blob)
        return str(link)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    gencner.learn("clients", adapters=tmp_path / "first", terms={"client": ["Calder Labs"]})
    gencner.learn("clients", adapters=tmp_path / "latest", terms={"client": ["Pine Mills"]})
    gencner.learn("towns", adapters=tmp_path / "latest", terms={"town": ["Oslo"]})
    return Hub


def found(store, text=TEXT, **options):
    return [(e.text, e.label) for e in gencner.Extractor.load(store).extract(text, **options).entities]


def scores(store, labels):
    extractor = gencner.Extractor.load(store, engine="local")
    return [
        extractor.extract(TEXT, labels=labels, mode=m, threshold=0.01, nested=True).entities for m in MODES
    ]


def edit(store, change):
    fields = json.loads((store / "manifest.json").read_bytes())
    change(fields)
    (store / "manifest.json").write_text(json.dumps(fields))


def folder_of(store, kind, files):
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    path = f"{kind}/{hashlib.sha256(repr(digests).encode()).hexdigest()[:12]}"
    (store / path).mkdir(parents=True)
    for name, content in files.items():
        (store / path / name).write_bytes(content)
    return {"path": path, "files": digests}


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_task_scores_the_same_exported_and_in_the_store_that_it_joins(
    format, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(background, "to_measure_on", lambda own: [TEXT])
    origin = request.getfixturevalue("tiny_store") if format == 3 else FIXTURES / f"format-{format}" / "store"
    joined, labels = tmp_path / "deeper" / "joined", ["location", "organization"]
    if format < 3:
        with pytest.raises(InputError, match="holds what every task there learned"):
            gencner.export("places", tmp_path / "out", adapters=origin)
    exported = gencner.export("places", tmp_path / "out", adapters=origin, shared_filter=format < 3)
    gencner.add(f"{origin}:people", adapters=joined)
    gencner.add(exported.folder, adapters=joined)
    expected = scores(origin, labels)
    assert all(expected) and scores(exported.folder, labels) == expected
    shutil.rmtree(exported.folder)
    assert scores(joined, labels) == expected
    assert scores(joined, ["person"]) == scores(origin, ["person"])
    cautions = " ".join(exported.cautions)
    assert "local folder" in cautions and ("format 1 or 2" in cautions) == (format < 3)


def test_an_export_holds_one_task_and_owns_up_to_its_terms(command, tmp_path):
    store, out = tmp_path / "store", tmp_path / "out"
    gencner.learn("secret", adapters=store, terms={"project": ["Bluebird"]})
    gencner.learn("clients", adapters=store, terms={"<b>client</b>": ["Calder Labs", "Pine Mills"]})
    assert "terms, 2 in all" in command("export", "clients", out, "--adapters", store)
    assert not any(b"Bluebird" in file.read_bytes() for file in out.rglob("*") if file.is_file())
    card = ModelCard.load(out / "README.md")
    assert (card.data.library_name, card.data.license) == ("gencner", None)
    assert "terms, 2 in all" in card.text and "no F1" in card.text and "<b>" not in card.text
    assert "already holds other files" in command("export", "secret", out, "--adapters", store, status=1)


def test_the_hub_is_read_at_one_commit_and_never_written(command, hub, tmp_path):
    text = "Calder Labs sued Pine Mills."
    assert (
        "Pine Mills" in command("extract", "--adapters", "hf:acme/ner", "--text", text).split("entities")[1]
    )
    assert {revision for name, revision in hub.asked if name != "manifest.json"} == {LATEST}
    assert found("hf:acme/ner@v1", text) == [("Calder Labs", "client")]
    command("init", tmp_path / "copy", "--adapters", "hf:acme/ner")
    assert Store.open(tmp_path / "copy").manifest.labels == ["client", "town"]
    for writing in (["forget", "towns"], ["prune"], ["add", "dates"], ["learn", "t", "--pattern", "t=x"]):
        assert "only reads" in command(*writing, "--adapters", "hf:acme/ner", status=1)
    assert "only reads" in command("export", "towns", "hf:me/mine", "--adapters", tmp_path / "copy", status=1)
    with pytest.raises(InputError, match="only reads"):
        gencner.learn("t", adapters="hf:acme/ner", patterns="t=x")


def test_add_fetches_one_task_names_its_commit_and_replaces_only_when_told(command, hub, tmp_path):
    store = tmp_path / "store"
    assert f"hf:acme/ner@{FIRST}:clients is live" in command("add", "hf:acme/ner@v1", "--adapters", store)
    assert "Add --replace" in command("add", "hf:acme/ner:clients", "--adapters", store, status=1)
    assert found(store) == [("Calder Labs", "client")]
    command("add", "hf:acme/ner:clients", "--adapters", store, "--replace")
    assert found(store, "Pine Mills") == [("Pine Mills", "client")]
    assert not any("towns" in name for name, _ in hub.asked)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("date", "neither a ready-made task .*dates"),
        ("hf:acme", "hf:OWNER/REPO"),
        ("hf:acme/other", "404.*HF_TOKEN"),
        ("hf:acme/ner", "It has: clients, towns"),
        ("hf:acme/ner:cities", "It has: clients, towns"),
    ],
)
def test_a_wrong_source_is_named_and_makes_no_store(hub, tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        gencner.add(source, adapters=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def reading(**encoder):
    def change(store, fields):
        trunk = {"encoder": {"name": "acme/bert", "revision": FIRST} | encoder}
        expert = folder_of(store, "experts", {"expert.safetensors": b""})
        fields["tasks"][0]["filter"] = {"labels": ["client"], "trunk": trunk, "expert": expert}

    return change


def with_terms(files):
    return lambda store, fields: fields["tasks"][0]["rules"].update(terms=folder_of(store, "terms", files))


def prompting(store, fields, **parts):
    model = {"name": "acme/llm", "revision": FIRST}
    template = {"text": "{text}", "label": "{label}:", "mention": ""} | parts
    fields["models"] = {"preset": "cpu", "base_model": model, "encoder": model, "load_in_4bit": False}
    fields["models"]["template"] = template
    fields["tasks"][0]["adapter"] = folder_of(store, "tasks", {"adapter_config.json": b"{}"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_terms({"terms.json": b"{}", "extra.bin": b""}), "neither safetensors nor JSON"),
        (reading(name="../models/bert", local=True), "names the folder"),
        (reading(name="/models/bert"), "names the folder"),
        (reading(name="first/terms"), "names the folder"),
        (reading(revision="main"), "to a commit"),
        (lambda *edited: prompting(*edited, label="{label:>9999}"), "its prompt"),
        (lambda *edited: prompting(*edited, check="what ="), "its prompt"),
        (lambda _, f: f["tasks"][0].update(labels=["a\x1b[2J"]), "no task may have the label"),
        (lambda _, f: f["tasks"][0]["rules"]["terms"].update(path="terms/other"), "named after its contents"),
        (lambda _, f: f["tasks"][0]["measured"].update(f1={"fast": 90}), "incomplete"),
    ],
)
def test_a_doubtful_manifest_is_refused_before_any_other_file_is_fetched(
    hub, tmp_path, monkeypatch, change, message
):
    monkeypatch.chdir(tmp_path)
    edit(hub.commits[FIRST], lambda fields: change(hub.commits[FIRST], fields))
    for use in (Store.open, lambda source: gencner.add(source, adapters=tmp_path / "store")):
        with pytest.raises(StoreError, match=message):
            use("hf:acme/ner@v1")
    assert {name for name, _ in hub.asked} == {"manifest.json"}


def test_a_task_that_is_damaged_or_does_not_run_stays_out(hub, tmp_path):
    origin = hub.commits[FIRST]
    next(origin.glob("terms/*/terms.json")).write_text("{}")
    with pytest.raises(StoreError, match="damaged"):
        gencner.add(origin, adapters=tmp_path / "store")
    edit(origin, lambda fields: with_terms({"terms.json": b"[1]"})(origin, fields))
    with pytest.raises(StoreError, match="does not run"):
        gencner.add(origin, adapters=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_foreign_task_cannot_replace_files_or_rank_the_labels_of_others(hub, monkeypatch):
    origin, store = hub.commits[FIRST], hub.commits[LATEST]
    gencner.add("dates", adapters=store)
    edit(origin, lambda fields: fields["tasks"][0].update(refines={"town": ["date"], "client": ["town"]}))
    gencner.add(origin, adapters=store, replace=True)
    assert Store.open(store).manifest.refines == {"client": {"town"}}

    towns = Store.open(store).manifest.task("towns").rules.terms.path
    next(origin.glob("terms/*")).rename(origin / towns)
    edit(origin, lambda fields: fields["tasks"][0]["rules"]["terms"].update(path=towns))
    monkeypatch.setattr(adding, "require_trustworthy", lambda *_, **__: None)  # as if the short hashes met
    with pytest.raises(StoreError, match="would replace the files"):
        gencner.add(origin, adapters=store, replace=True)
    assert ("Oslo", "town") in found(store)


def test_a_task_that_takes_from_another_needs_max_taken(command, tmp_path, monkeypatch):
    monkeypatch.setattr(background, "to_measure_on", lambda own: ["We met at Oslo Hall."] * 6)
    gencner.learn("towns", adapters=tmp_path / "store", terms={"town": ["Oslo"]})
    gencner.learn("halls", adapters=tmp_path / "other", terms={"hall": ["Oslo Hall"]})
    with pytest.raises(GateError, match=r"town: 6 of 6[\s\S]*another store, or give --max-taken 100"):
        gencner.add(tmp_path / "other", adapters=tmp_path / "store")
    command("add", tmp_path / "other", "--adapters", tmp_path / "store", "--max-taken", 100)
    assert found(tmp_path / "store", "At Oslo Hall") == [("Oslo Hall", "hall")]


def test_ready_made_tasks_are_listed_and_added(command, tmp_path):
    listed, store = command("add"), tmp_path / "store"
    assert all(name in listed for name in READY_MADE) and listed.count("none measured") == 2
    assert "--adapters" in command("add", "dates", status=1)
    command("add", "dates", "money", "contact", "identifiers", "--adapters", store)
    text = "Pay €40 to GB82 WEST 1234 5698 7654 32 by 3 May 2027, and tell ada@example.org."
    assert [label for _, label in found(store, text)] == ["money", "iban", "date", "email"]
    gencner.learn("mine", adapters=tmp_path / "other", patterns={"Date": ["today"]})
    assert "gencner forget mine" in command("add", "dates", "--adapters", tmp_path / "other", status=1)


@pytest.mark.starter
def test_all_ready_made_tasks_join_the_starter_and_pass_on_its_licence(tmp_path):
    store = Store.open().copy_to(tmp_path / "store").root
    for name in READY_MADE:
        gencner.add(name, adapters=store)
    text = "Our sales manager, Maria Lopez, flies to Berlin on 3 May 2027. The ticket costs $420."
    expected = {("Maria Lopez", "person"), ("Berlin", "location"), ("3 May 2027", "date"), ("$420", "money")}
    assert expected <= set(found(store, text, mode="fast"))
    card = ModelCard.load(gencner.export("job-title", tmp_path / "out", adapters=store).folder / "README.md")
    assert card.data.license == "cc-by-sa-4.0" and "Few-NERD" in card.text
