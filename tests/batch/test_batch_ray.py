"""A real local Ray, in a network namespace that has only loopback wherever one can be made."""

import ipaddress
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from gencner.batch.cluster import MAX_ATTEMPTS, Actor, Cluster, plan_pool
from gencner.batch.records import Record
from gencner.batch.shards import Shard
from gencner.cli import app
from gencner.errors import EngineError, InputError
from support import toy

pytestmark = pytest.mark.ray

DOCUMENTS = 5000
PATIENCE_SECONDS = 600


def isolation():
    prefix = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    prefix += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
        return prefix
    return []


def titled(driver):
    """The job's own processes, with their command lines."""
    titles = {}
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            titles[process] = " ".join(process.cmdline())
    return titles


def listeners(pid):
    """The addresses listened on in a process's network namespace."""
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), Path(f"/proc/{pid}/net/{table}").open() as rows:
            for _, local, _, state, *_ in (row.split() for row in rows):
                if state == "0A":
                    raw = bytes.fromhex(local.partition(":")[0])
                    address = ipaddress.ip_address(
                        b"".join(raw[at : at + 4][::-1] for at in range(0, len(raw), 4))
                    )
                    yield getattr(address, "ipv4_mapped", None) or address


def test_ray_gives_a_single_process_s_entities_though_its_workers_are_killed(tiny_store, tmp_path):
    rows = [{"id": n, "text": row["text"]} for n, row in enumerate(toy.records(DOCUMENTS))]
    command = ["extract", str(toy.write_jsonl(tmp_path / "in.jsonl", rows)), "--adapters", str(tiny_store)]
    command += ["--mode", "fast"]
    alone = CliRunner().invoke(app, command, catch_exceptions=False).stdout

    prefix, shards = isolation(), tmp_path / "out/.gencner/shards"
    on_ray = ["--ray", "--workers", str(min(2, os.cpu_count())), "--output", str(tmp_path / "out")]
    environment = os.environ | {"HOME": str(tmp_path)}  # where Ray keeps its own settings
    driver = psutil.Popen([*prefix, sys.executable, "-m", "gencner", *command, *on_ray], env=environment)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(shards.glob("*.done")):
            assert driver.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        processes = titled(driver)
        workers = [process for process, title in processes.items() if title.startswith("ray::MapWorker")]
        for worker in workers:
            worker.kill()
        assert workers and any(shards.glob("*.todo"))
        # This is the process that would ask cloud metadata services.
        assert not [title for title in processes.values() if "dashboard/dashboard.py" in title]
        if prefix:
            assert {address.is_loopback for address in listeners(driver.pid)} == {True}
        assert driver.wait(PATIENCE_SECONDS) == 0
    finally:
        with suppress(psutil.Error):
            for process in [*titled(driver), driver]:
                process.kill()

    def records(lines):
        return [json.loads(line) for line in lines.splitlines()]

    parts = records("".join(part.read_text() for part in sorted((tmp_path / "out").glob("part-*.jsonl"))))
    expected = records(alone)
    for entity in (entity for record in expected for entity in record["entities"]):
        entity["score"] = pytest.approx(entity["score"], abs=2e-4)
    assert len(parts) == DOCUMENTS and parts == expected


@pytest.mark.parametrize(
    ("available", "workers", "use_gpus", "plan"),
    [
        ({"CPU": 8.0}, None, True, (8, {"num_cpus": 1})),
        ({"CPU": 8.0}, 3, True, (3, {"num_cpus": 1})),
        ({"CPU": 8.0, "GPU": 2.0}, None, True, (2, {"num_gpus": 1})),
        ({"CPU": 8.0, "GPU": 2.0}, None, False, (8, {"num_cpus": 1})),
        ({}, None, True, (1, {"num_cpus": 1})),
    ],
)
def test_the_pool_fits_the_cluster(available, workers, use_gpus, plan):
    assert plan_pool(available, workers, use_gpus=use_gpus) == plan


@pytest.mark.parametrize(("has_gpu", "visible"), [(False, ""), (True, "1")])
def test_a_worker_sees_only_a_gpu_that_it_reserved(tmp_path, monkeypatch, has_gpu, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    Actor(list, tmp_path, has_gpu)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible


def test_a_pool_that_could_never_start_is_refused():
    with pytest.raises(InputError, match="Ray has 2 CPUs"):
        plan_pool({"CPU": 2.0}, 3, use_gpus=True)


def test_a_batch_that_kills_every_worker_stops_the_job(tmp_path):
    def die(batch):
        raise SystemExit

    shard = Shard(tmp_path / "0-1")
    shard.write([Record(1, "in", 1, "Ada left.")])
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            Actor(die, tmp_path, has_gpu=True)({"shard": str(shard.stem)})
    assert "workers died" in Actor(die, tmp_path, has_gpu=True)({"shard": str(shard.stem)})["failure"]


def test_a_wrong_address_is_refused():
    with socket.socket() as silent, pytest.raises(EngineError, match="Could not reach Ray"):
        silent.bind(("127.0.0.1", 0))
        Cluster(f"127.0.0.1:{silent.getsockname()[1]}")
