"""Bounded load runs against a `gencner serve` that this script starts on loopback.

    python eval/endurance/soak.py updates FILE       clients for minutes, while tasks come and go
    python eval/endurance/soak.py throughput FILE    HTTP against `gencner extract`, on the same sentences
    python eval/endurance/soak.py fairness FILE      single sentences beside one huge document
    python eval/endurance/soak.py tickets            memory along 100,000 distinct texts

FILE is labelled text in any format that gencner reads. Only its texts are used. A failed request ends
a run with status 1. Memory is read from /metrics, which has it on Linux.
"""

import argparse
import json
import re
import secrets
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, product, takewhile
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from gencner.corpus.reading import read_labelled

GENCNER = [sys.executable, "-m", "gencner"]
KEY = secrets.token_hex()
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
MAX_SECONDS = 1800
PAUSE_SECONDS = 5  # after a change of the store, for the server to take it up

DRUGS = ["ibuprofen", "aspirin", "insulin", "codeine", "warfarin"]
DRUG_PATTERNS = ["She took {} daily.", "The dose of {} was cut.", "He was given {}.", "Is {} safe?"]
NO_DRUGS = ["She took the train.", "He was given a book.", "Is water safe?", "The cost of rent was cut."]


class Reply(NamedTuple):
    seconds: float
    version: int


class Server(NamedTuple):
    port: int

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=MAX_SECONDS))

    def get(self, path: str) -> bytes:
        with self.connect() as connection:
            connection.request("GET", path, headers=HEADERS)
            return connection.getresponse().read()

    def metric(self, name: str) -> float:
        families = text_string_to_metric_families(self.get("/metrics").decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def megabytes(self) -> int:
        return round(self.metric("process_resident_memory_bytes") / 1e6)

    def load(self, requests: Iterable[Sequence[str]], clients: int) -> list[Reply]:
        """Each client sends its next request as soon as the last one is answered."""
        unsent, turn = iter(requests), threading.Lock()

        def take() -> Sequence[str] | None:
            with turn:
                return next(unsent, None)

        def client(_: int) -> list[Reply]:
            with self.connect() as connection:
                return [extract(connection, texts) for texts in iter(take, None)]

        with ThreadPoolExecutor(clients) as pool:
            return [reply for replies in pool.map(client, range(clients)) for reply in replies]


def extract(connection: HTTPConnection, texts: Sequence[str]) -> Reply:
    started = time.monotonic()
    connection.request("POST", "/v1/extract", json.dumps({"texts": texts}).encode(), HEADERS)
    response = connection.getresponse()
    body = json.load(response)
    if response.status != 200 or len(body["results"]) != len(texts):
        sys.exit(f"A request failed with status {response.status}: {body}")
    return Reply(time.monotonic() - started, body["version"])


@contextmanager
def serving(*options: str) -> Iterator[Server]:
    command = [*GENCNER, "serve", "--port", "0", *options]
    with subprocess.Popen(
        command, env=environ | {"GENCNER_API_KEY": KEY}, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr
            log = ""
            while "Serving version" not in log:
                log += process.stderr.readline() or sys.exit(log)
            threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            (port,) = re.findall(r"Listening on http://127\.0\.0\.1:(\d+)", log)
            yield Server(int(port))
        finally:
            process.terminate()
            process.wait()


def updates(args: argparse.Namespace, folder: Path) -> None:
    """It runs past --minutes to finish a round of changes. A round leaves the tasks that it began with."""
    store = ["--adapters", str(folder / "store")]
    gencner("init", str(folder / "store"), *args.store)
    coming = [learn_drugs(folder), ["add", "dates"]]
    going = [["forget", "drugs"], ["rollback"], ["forget", "drugs"], ["forget", "dates"], ["prune"]]
    sentences, load_ended = sentences_of(args), threading.Event()

    def change_the_store() -> None:
        while time.monotonic() - started < 60 * args.minutes:
            for command in (*coming, *going):
                gencner(*command, *store)
                if load_ended.wait(PAUSE_SECONDS):
                    return

    with serving(*store, "--mode", args.mode) as server, ThreadPoolExecutor() as pool:
        started = time.monotonic()
        changes = pool.submit(change_the_store)
        requests = takewhile(lambda _: not changes.done(), cycle(in_groups(sentences, 1)))
        load = pool.submit(server.load, requests, args.clients)
        load.add_done_callback(lambda _: load_ended.set())
        health_seconds = []
        while not load.done():
            asked = time.monotonic()
            health = json.loads(server.get("/health"))
            health_seconds.append(time.monotonic() - asked)
            if len(health_seconds) % 15 == 1:
                print(f"{asked - started:4.0f} s  {health}  {server.megabytes()} MB", flush=True)
            time.sleep(1)
        replies = load.result()
        changes.result()
        print(f"{len(replies):,} requests in {time.monotonic() - started:.0f} s, and none failed.")
    print(f"By version: {dict(Counter(reply.version for reply in replies))}.")
    print(f"Extraction: {spread([reply.seconds for reply in replies])}. /health: {spread(health_seconds)}.")


def throughput(args: argparse.Namespace, folder: Path) -> None:
    """Loading the models counts for neither: the command's time on one sentence is taken off."""
    sentences, options = sentences_of(args), [*args.store, "--mode", args.mode]

    def batch_seconds(texts: Sequence[str]) -> float:
        file = write_jsonl(folder / f"{len(texts)}.jsonl", ({"text": text} for text in texts))
        started = time.monotonic()
        gencner("extract", str(file), "--output", str(file.with_suffix(".out.jsonl")), *options)
        return time.monotonic() - started

    with serving(*options) as server:
        loading = batch_seconds(sentences[:1])
        batch_rate = (len(sentences) - 1) / (batch_seconds(sentences) - loading)
        print(f"gencner extract: {batch_rate:.1f} sentences a second.", flush=True)
        for size in args.texts:
            started = time.monotonic()
            replies = server.load(in_groups(sentences, size), args.clients)
            rate = len(sentences) / (time.monotonic() - started)
            latency = spread([reply.seconds for reply in replies])
            print(
                f"HTTP, {size} a request: {rate:.1f} a second, {rate / batch_rate:.0%}; {latency}.",
                flush=True,
            )


def fairness(args: argparse.Namespace, folder: Path) -> None:
    sentences = sentences_of(args)
    with serving(*args.store, "--mode", args.mode) as server, ThreadPoolExecutor() as pool:
        alone = server.load(in_groups(sentences[:50], 1), clients=1)
        huge = pool.submit(server.load, [["\n\n".join(sentences)]], clients=1)
        beside = server.load(takewhile(lambda _: not huge.done(), in_groups(sentences, 1)), clients=1)
        print(f"Sentences alone: {spread([reply.seconds for reply in alone])}.")
        print(f"One document of {len(sentences):,} sentences: {huge.result()[0].seconds:.1f} s.")
        print(f"{len(beside)} sentences beside it: {spread([reply.seconds for reply in beside])}.")


def tickets(args: argparse.Namespace, folder: Path) -> None:
    with serving(*args.store, "--mode", args.mode) as server:
        for end in range(10_000, 100_001, 10_000):
            texts = [f"Ticket {number:05} from Ada." for number in range(end - 10_000, end)]
            server.load(in_groups(texts, 20), args.clients)
            print(f"{end:7,} texts  {server.megabytes()} MB", flush=True)


def gencner(*arguments: str) -> None:
    run = subprocess.run([*GENCNER, *arguments], capture_output=True, text=True, timeout=MAX_SECONDS)
    if run.returncode:
        sys.exit(run.stderr)


def learn_drugs(folder: Path) -> list[str]:
    """The arguments that learn a small task. How good it is does not matter, so its gates are open."""
    train = write_jsonl(folder / "drugs.jsonl", drug_records())
    return ["learn", "drugs", "--train", str(train), "--quick", "--min-f1", "0", "--max-taken", "100"]


def drug_records() -> Iterator[Mapping[str, object]]:
    for pattern, drug in product(DRUG_PATTERNS, DRUGS):
        start = pattern.index("{")
        mention = {"start": start, "end": start + len(drug), "label": "drug"}
        yield {"text": pattern.format(drug), "entities": [mention]}
    yield from ({"text": text, "entities": []} for text in NO_DRUGS)


def write_jsonl(path: Path, records: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def sentences_of(args: argparse.Namespace) -> list[str]:
    return [document.text for document in read_labelled(args.file).documents[: args.sentences]]


def in_groups(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[first : first + size] for first in range(0, len(texts), size)]


def spread(seconds: Sequence[float]) -> str:
    return f"median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s"


def main() -> None:
    runs = {run.__name__: run for run in (updates, throughput, fairness, tickets)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", choices=runs)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--adapters", help="the store, which is not changed; without it, the starter")
    parser.add_argument("--mode", default="cascade")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--sentences", type=int, default=1000, help="how many of FILE's to use")
    parser.add_argument("--minutes", type=float, default=5, help="for updates")
    parser.add_argument("--texts", type=int, nargs="+", default=[1, 16], help="in a request, for throughput")
    args = parser.parse_args()
    if args.run != "tickets" and not args.file:
        parser.error(f"{args.run} needs a FILE")
    args.store = ["--adapters", args.adapters] if args.adapters else []
    with TemporaryDirectory() as folder:
        runs[args.run](args, Path(folder))


if __name__ == "__main__":
    main()
