"""Advancing a job's shards on Ray Data, with a pool of actors that each hold the models."""

import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from gencner.batch.shards import Shard
from gencner.batch.worker import Worker
from gencner.errors import EngineError, GencnerError, InputError
from gencner.system.packages import is_installed

LOCAL = "local"
CONNECT_SECONDS = 5
MAX_BLOCKS = 2_000
MAX_ATTEMPTS = 5
LOCAL_OBJECT_STORE_BYTES = 200_000_000  # only the names of shards pass through it


@dataclass(frozen=True, slots=True)
class Cluster:
    """An executor. Without `workers`, there is one for each GPU, or else one for each CPU."""

    address: str = LOCAL
    workers: int | None = None

    def __post_init__(self) -> None:
        if not is_installed("ray"):
            raise InputError("--ray needs Ray. Install it with `pip install 'ray[data]'`.")
        if self.address not in (LOCAL, "auto"):
            _require_listener(self.address)

    def __call__(self, shards: Sequence[Shard], worker: Worker) -> Iterator[Shard]:
        with TemporaryDirectory(dir=shards[0].stem.parent) as attempts, _connected(self.address) as ray:
            is_remote = str(worker.engine).startswith("http")
            size, resources = plan_pool(ray.cluster_resources(), self.workers, use_gpus=not is_remote)
            names = [{"shard": str(shard.stem)} for shard in shards]
            advanced = ray.data.from_items(names, override_num_blocks=min(len(names), MAX_BLOCKS)).map(
                Actor,
                fn_constructor_args=(worker, Path(attempts), "num_gpus" in resources),
                compute=ray.data.ActorPoolStrategy(size=min(size, len(names))),
                **resources,
            )
            try:
                for row in advanced.iter_rows():
                    if row["failure"]:
                        raise GencnerError(f"On a Ray worker: {row['failure']}")
                    yield Shard(Path(row["shard"]))
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise EngineError(
                    f"Ray stopped the job ({cause}). If memory ran out, try fewer --workers."
                ) from error


def plan_pool(
    available: dict[str, float], workers: int | None, *, use_gpus: bool
) -> tuple[int, dict[str, int]]:
    """The number of actors, and what each one reserves."""
    kind = "GPU" if use_gpus and available.get("GPU", 0) >= 1 else "CPU"
    most = int(available.get(kind, 0))
    if workers and workers > most > 0:
        raise InputError(f"--workers is {workers}, and Ray has {most} {kind}s. Each worker needs its own.")
    # An autoscaling cluster may have nothing yet.
    return workers or most or 1, {"num_gpus": 1} if kind == "GPU" else {"num_cpus": 1}


class Actor:
    """Ray restarts one that dies and gives it the same shard again, which does no harm."""

    def __init__(self, worker: Worker, attempts: Path, has_gpu: bool) -> None:
        if not has_gpu:  # Ray leaves every GPU in sight of an actor that reserved none
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._worker, self._attempts = worker, attempts

    def __call__(self, row: dict[str, str]) -> dict[str, str]:
        shard = Shard(Path(row["shard"]))
        try:
            self._count_attempt(shard)
            shard.advance(self._worker)
        except GencnerError as error:  # raised from here, it would reach the user inside Ray's tracebacks
            return row | {"failure": str(error)}
        except OSError as error:
            return row | {"failure": f"{error}. Every node must see the output's folder at the same path."}
        return row | {"failure": ""}

    def _count_attempt(self, shard: Shard) -> None:
        """Ray would try for ever a shard that kills every worker. The count is on disk, to outlive them."""
        with (self._attempts / shard.stem.name).open("ab") as marks:
            marks.write(b".")
            if marks.tell() > MAX_ATTEMPTS:
                raise EngineError(
                    f"{MAX_ATTEMPTS} workers died on the same batch. If memory ran out, try fewer --workers."
                )


def _require_listener(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    if "://" in address:
        raise InputError("Ray Data cannot run through Ray Client. On a node of the cluster, use --ray auto.")
    try:
        head = urlsplit(f"//{address}")
        socket.create_connection((head.hostname, head.port or 0), timeout=CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise _unreachable(address, error) from error


def _unreachable(address: str, error: Exception) -> EngineError:
    return EngineError(
        f"Could not reach Ray at {address!r} ({error}). Give its head's HOST:PORT, "
        "or no address to start Ray on this machine."
    )


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    # Ray reads these when it is imported.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # its core logs false alarms on our terminal
    if address == LOCAL:
        # Despite its name, this holds on every system: stay on loopback, and seek no outside address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    import ray.data

    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == LOCAL:
            # Even with usage reports and the dashboard off, the dashboard's process starts and asks cloud
            # metadata services where it runs. Ray has no public option or variable that prevents either.
            with mock.patch("ray._private.node.Node.start_api_server"):
                ray.init(
                    LOCAL, include_dashboard=False, object_store_memory=LOCAL_OBJECT_STORE_BYTES, **quiet
                )
        else:
            ray.init(address, **quiet)
    except Exception as error:  # Ray raises a bare Exception when its own start times out
        if address == LOCAL:
            raise EngineError(f"Ray did not start ({error}). Try again, or leave out --ray.") from error
        raise _unreachable(address, error) from error
    try:
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield ray
    finally:
        ray.shutdown()
