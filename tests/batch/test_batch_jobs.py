"""Failures, retries and resuming, with a scripted engine."""

import errno
import gzip
import io
import json
import os
from email.message import EmailMessage
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from rich.console import Console

from gencner.batch import destination, job, records
from gencner.batch.destination import Destination
from gencner.batch.inputs import STDIN, Inputs
from gencner.batch.worker import Worker
from gencner.errors import EngineError, InputError
from gencner.extraction.options import Options
from gencner.generator.engines.interface import Completion
from gencner.store.store import Store
from support import toy
from support.scripted import ScriptedEngine

TEXTS = ["Ada left.", "Ravi left.", "Ines left."]
PEOPLE = Options("generate", ("person",))


class Killed(BaseException):
    pass


class Engine(ScriptedEngine):
    """Names the first word of each text, or does what `faults` says for that word."""

    def __init__(self, store):
        super().__init__(store, self.first_word)
        self.faults, self.seen = {}, set()

    def first_word(self, text, label):
        word = text.split()[0]
        self.seen.add(word)
        match self.faults.get(word, self.faults.get("*")):
            case "unreadable":
                return "- two", []
            case "invented":
                return ["Greta Lind"]
            case "refused":
                raise EngineError("The engine refused.")
            case "crash":
                raise RuntimeError("out of memory")
            case "killed":
                raise Killed
        return [word]

    def answer(self, request):
        whole = super().answer(request)
        said = self.tokenizer.decode(whole.tokens[:-1]).strip()
        is_cut = self.faults.get(said) == "cut off"
        return Completion(whole.tokens[:-1], whole.logprobs[:-1]) if is_cut else whole


class Bench:
    def __init__(self, root):
        self.store = Store.open(root)
        self.engine = Engine(self.store)
        self.worker = Worker(self.store, PEOPLE, self.engine)
        self.give(TEXTS)

    def give(self, texts):
        toy.write_jsonl(Path("in.jsonl"), [{"id": n, "text": text} for n, text in enumerate(texts, start=1)])

    def run(self, output="out.jsonl", source=Path("in.jsonl"), format="jsonl", **options):
        self.engine.seen.clear()
        target = Destination(Path(output).resolve(), format, in_parts=output.endswith("/"))
        return job.save_to(target, Inputs([source]), self.worker, Console(quiet=True), **options)

    def stop_at_the_last_text(self, **options):
        self.engine.faults = {"Ines": "killed"}
        with pytest.raises(Killed):
            self.run(**options)
        self.engine.faults = {}


@pytest.fixture
def bench(tiny_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(records, "BATCH_RECORDS", 2)
    return Bench(tiny_store)


def rows(*paths):
    return [
        json.loads(line) for path in paths or ["out.jsonl"] for line in Path(path).read_bytes().splitlines()
    ]


def found(*paths):
    return [(row["id"], *(entity["text"] for entity in row["entities"])) for row in rows(*paths)]


ALL_FOUND = [(1, "Ada"), (2, "Ravi"), (3, "Ines")]


@pytest.mark.parametrize(("fault", "cause"), [("refused", "refused"), ("crash", "out of memory")])
def test_one_failure_is_one_error_record_and_only_it_is_retried(bench, fault, cause):
    bench.engine.faults = {"Ravi": fault}
    tally = bench.run()
    first, failed, third = rows()
    assert (tally.errors, tally.retriable) == (1, 1)
    assert (failed["id"], failed["line"]) == (2, 2) and cause in failed["error"] and "entities" not in failed
    assert [row["entities"][0]["text"] for row in (first, third)] == ["Ada", "Ines"]

    bench.engine.faults = {}
    assert bench.run().errors == 0
    assert bench.engine.seen == {"Ravi"}
    assert found() == ALL_FOUND


@pytest.mark.parametrize("format", ["jsonl", "csv", "conll", "parquet", "label-studio"])
@pytest.mark.parametrize(("fault", "cause"), [("cut off", "cut short"), ("unreadable", "unreadable")])
def test_a_bad_answer_is_a_warning_and_the_entities_are_kept(bench, fault, cause, format):
    bench.give(["Ada left. Ravi left."])
    bench.engine.faults = {"Ravi": fault}
    tally = bench.run("out", format=format)
    content = str(pq.read_table("out").to_pylist()) if format == "parquet" else Path("out").read_text()
    assert (tally.errors, tally.warned) == (0, 1) and "person" in content and cause in content


def test_what_the_reader_left_out_is_still_told_after_a_retry(bench):
    message = EmailMessage()
    message.set_content("Ravi left.")
    message.add_attachment(b"", "application", "pdf", filename="plan.pdf")
    Path("in.eml").write_bytes(bytes(message))
    for bench.engine.faults in ({"Ravi": "refused"}, {}):
        bench.run(source=Path("in.eml"))
    assert found() == [("in.eml", "Ravi")] and rows()[0]["warnings"] == ["attachments are not read: plan.pdf"]


def test_an_invented_mention_is_a_warning_and_no_failure(bench):
    bench.engine.faults = {"Ravi": "invented"}
    assert bench.run().errors == 0
    assert rows()[1]["entities"] == [] and "rejected 1" in rows()[1]["warnings"][0]


def test_blank_texts_keep_their_places(bench):
    bench.give(["Ada left.", "", "  "])
    bench.run()
    assert found() == [(1, "Ada"), (2,), (3,)]


def test_an_engine_that_is_down_stops_the_job(bench):
    bench.engine.faults = {"*": "refused"}
    with pytest.raises(EngineError):
        bench.run()
    assert not Path("out.jsonl").exists()
    bench.engine.faults = {}
    bench.give(["Lena left."])  # nothing was done, so there is nothing for a change to spoil
    bench.run()
    assert found() == [(1, "Lena")]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stopped_job_resumes_and_a_finished_one_is_left_alone(bench, overwrite):
    bench.stop_at_the_last_text(overwrite=overwrite)
    assert not Path("out.jsonl").exists()
    bench.run(overwrite=overwrite)
    assert bench.engine.seen == {"Ines"} and found() == ALL_FOUND
    assert bench.run(overwrite=overwrite).documents == 3
    assert bench.engine.seen == set() and found() == ALL_FOUND
    assert not [path for path in Path(".out.jsonl.gencner").rglob("*") if b"Ada" in path.read_bytes()]


@pytest.mark.parametrize(("output", "overwrite"), [("out.jsonl", False), ("out.jsonl", True), ("out/", True)])
def test_a_kill_before_any_step_on_disk_loses_and_doubles_nothing(bench, monkeypatch, output, overwrite):
    monkeypatch.setattr(destination, "SHARDS_PER_PART", 1)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    home, steps_left = Path.cwd(), [None]

    def mortal(step):
        def call(*arguments, **options):
            if steps_left[0] == 0:  # and from then on, since a killed process cleans nothing up
                raise Killed
            steps_left[0] = steps_left[0] and steps_left[0] - 1
            return step(*arguments, **options)

        return call

    for name in ("replace", "rename", "unlink", "mkdir", "rmdir"):
        monkeypatch.setattr(os, name, mortal(getattr(os, name)))
    for steps in count():
        (home / str(steps)).mkdir()
        os.chdir(home / str(steps))
        if overwrite:
            bench.give(["Lena left."] * 5)
            bench.run(output)
        bench.give(TEXTS)
        steps_left[0] = steps
        try:
            bench.run(output, overwrite=overwrite)
        except Killed:
            steps_left[0] = None
            bench.run(output, overwrite=overwrite)
            assert found(*sorted(Path().glob("out/part-*"))) == ALL_FOUND
        else:
            steps_left[0] = None
            break
    assert steps > 20


def test_a_pipe_resumes_too(bench, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("in.jsonl").read_bytes())))
    bench.stop_at_the_last_text(source=STDIN)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("in.jsonl").read_bytes())))
    bench.run(source=STDIN)
    assert bench.engine.seen == {"Ines"} and found() == ALL_FOUND


def test_a_full_disk_is_named_and_the_job_resumes(bench, monkeypatch):
    def full(*_, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space left.*resume"):
        patch.setattr(destination, "write", full)
        bench.run()
    bench.run()
    assert bench.engine.seen == set() and found() == ALL_FOUND


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("change", ["the input", "the store", "--threshold", "--precision"])
def test_a_change_is_noticed_and_not_mixed_in(bench, store_copy, change, finished):
    bench.run() if finished else bench.stop_at_the_last_text()
    match change:
        case "the input":
            bench.give([TEXTS[0].replace(".", "!"), *TEXTS[1:]])
        case "the store":
            bench.worker = Worker(Store.open(store_copy).forget("places"), PEOPLE, bench.engine)
        case "--threshold":
            bench.worker = Worker(bench.store, Options("generate", ("person",), 0.4), bench.engine)
        case "--precision":
            bench.worker = Worker(bench.store, PEOPLE, bench.engine, "float32")
    with pytest.raises(InputError, match=f"and {change} changed.*--overwrite"):
        bench.run()
    bench.run(overwrite=True)
    assert bench.engine.seen == {"Ada", "Ravi", "Ines"} and found() == ALL_FOUND


@pytest.mark.parametrize("history", ["none", "stopped", "finished", "failed"])
def test_somebody_elses_file_is_kept(bench, history):
    bench.engine.faults = {"Ravi": "refused"} if history == "failed" else {}
    {"none": list, "stopped": bench.stop_at_the_last_text}.get(history, bench.run)()
    bench.engine.faults = {}
    Path("out.jsonl").write_text("corrected by hand")
    with pytest.raises(InputError, match="--overwrite"):
        bench.run()
    assert Path("out.jsonl").read_text() == "corrected by hand"
    bench.run(overwrite=True)
    assert found() == ALL_FOUND


def test_a_deleted_output_is_made_anew(bench):
    bench.run()
    Path("out.jsonl").unlink()
    bench.give(["Lena left."])
    bench.run()
    assert found() == [(1, "Lena")]


def test_a_second_job_on_the_same_output_is_refused(bench):
    def execute(shards, worker):
        with pytest.raises(InputError, match="Another job"):
            bench.run(overwrite=True)
        return job.in_this_process(shards, worker)

    bench.run(execute=execute)
    assert found() == ALL_FOUND


def test_a_damaged_shard_is_named(bench):
    bench.stop_at_the_last_text()
    next(Path(".out.jsonl.gencner/shards").glob("*.done")).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        bench.run()


def test_gzip_output(bench):
    bench.run()
    bench.run("out.jsonl.gz")
    assert gzip.decompress(Path("out.jsonl.gz").read_bytes()) == Path("out.jsonl").read_bytes()


def test_a_stream_delivers_what_came_before_a_fault(bench, monkeypatch):
    monkeypatch.setattr("gencner.system.files.MAX_LINE_CHARS", 20)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join([*TEXTS, "a" * 21]).encode())))
    file = io.BytesIO()
    with pytest.raises(InputError, match="stdin:4"):
        job.stream_to(file, "jsonl", Inputs([STDIN], format="lines"), bench.worker, Console(quiet=True))
    assert [json.loads(line)["text"] for line in file.getvalue().splitlines()] == TEXTS


def test_a_piped_table_names_a_column_that_comes_too_late(bench, monkeypatch):
    lines = [{"text": "Ada left.", "desk": 4}] * 2 + [{"text": "Ravi left.", "floor": 2}]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(map(json.dumps, lines)).encode())))
    file = io.BytesIO()
    with pytest.raises(InputError, match=r"stdin:3 has the column 'floor'.*--output"):
        job.stream_to(file, "csv", Inputs([STDIN], keep_columns=True), bench.worker, Console(quiet=True))
    assert [line.rpartition(b",")[2] for line in file.getvalue().splitlines()] == [b"desk", b'"4"', b'"4"']
