"""What a run leaves in the output folder. It holds counts and positions, and never text or a path."""

import gzip
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from gencner.errors import InputError
from gencner.evaluation.spec import SpanKlProtocol, Spec
from gencner.evaluation.version import code_version
from gencner.system import hardware
from gencner.system.disk import write_atomically

BASIS = "basis.json"


class Training(BaseModel):
    """`losses` are those of a task's first steps. `dev` is whatever the method measured there."""

    seconds: float = 0
    losses: list[float] = []
    dev: dict[str, float] = {}
    machine: dict[str, str] = {}  # a model that was kept may be tested on another


class Outcome(BaseModel):
    """One pass over the test documents. `counts` are hits, predicted and gold, by measure and label."""

    counts: dict[str, dict[str, tuple[int, int, int]]]
    documents: int
    seconds: float
    latency_ms: float | None
    usage: dict[str, int]


class SpanGroup(BaseModel):
    """How the fast expert scores one kind of span: their mean score, and the percentage it lets pass."""

    spans: int
    mean: float
    passed: float


class StepResult(BaseModel):
    """`key` names all that shaped the step's model and its test. `outcomes` are by mode."""

    key: str
    task: str
    labels: tuple[str, ...]
    train_documents: int
    training: Training
    outcomes: dict[str, Outcome]
    fast_expert: dict[str, SpanGroup]
    size: int | None = None
    machine: dict[str, str]


class RunResult(BaseModel):
    """One method on one order with one seed, as far as it has come of `planned_steps`.

    `fingerprint` is a digest of its part of the spec, and `data` one of its steps' documents.
    `code` is that of the basis under which it ran.
    """

    method: str
    order: str
    seed: int
    fingerprint: str
    data: str
    code: str | None = None
    settings: dict[str, Any]
    planned_steps: int
    steps: list[StepResult] = []

    @property
    def is_finished(self) -> bool:
        return len(self.steps) == self.planned_steps


class Basis(BaseModel):
    """What an output folder's latest command ran on: a code version, and each order's digest of its data."""

    code: str
    data: dict[str, str]

    def holds_for(self, run: RunResult) -> bool:
        return (run.code, run.data) == (self.code, self.data.get(run.order))


@dataclass(frozen=True, slots=True)
class OutputFolder:
    """Each run has files of its own, so several processes can fill one folder."""

    root: Path
    basis: Basis | None

    @classmethod
    def open(cls, root: Path) -> Self:
        path = root / BASIS
        try:
            return cls(root, Basis.model_validate_json(path.read_bytes()) if path.exists() else None)
        except ValidationError as error:
            raise InputError(f"{path} is damaged. Delete it, and run the spec again.") from error

    def on(self, basis: Basis) -> Self:
        """From now on, results of other code or data are neither resumed nor reported."""
        self.root.mkdir(parents=True, exist_ok=True)
        with self.lock():
            write_atomically(self.root / BASIS, f"{basis.model_dump_json()}\n".encode())
        return replace(self, basis=basis)

    def lock(self) -> FileLock:
        """For the files that all runs share."""
        return FileLock(self.root / ".lock")

    def read(self, spec: Spec, method: str, order: str, seed: int) -> RunResult | None:
        """Nothing, if the run has not begun or was made with other settings, data or code."""
        path = self._run_file(method, order, seed)
        if not path.exists():
            return None
        try:
            run = RunResult.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} is not a run's result. Delete it, and run the spec again.") from error
        is_specified = run.fingerprint == fingerprint(spec, method) and _follows_its_order(run, spec)
        return run if is_specified and (self.basis is None or self.basis.holds_for(run)) else None

    def write(self, run: RunResult) -> None:
        write_atomically(
            self._run_file(run.method, run.order, run.seed), f"{run.model_dump_json()}\n".encode()
        )

    def predictions_file(self, run: RunResult, mode: str, step: int) -> Path:
        name = "-".join(filter(None, [run.order, f"seed{run.seed}", mode]))
        return self.root / "predictions" / run.method / name / f"step-{step}.jsonl.gz"

    def _run_file(self, method: str, order: str, seed: int) -> Path:
        return self.root / "runs" / f"{method}.{order}.seed{seed}.json"


def write_predictions(path: Path, rows: Iterable[Sequence[tuple[int, int, str]]]) -> None:
    lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    write_atomically(path, gzip.compress(lines.encode(), mtime=0))


def fingerprint(spec: Spec, method: str) -> str:
    """The part of a spec that a method's figures depend on. More orders and seeds leave it as it is."""
    protocol = spec.protocol.model_dump(exclude={"orders"})
    settings = spec.methods[method].model_dump(exclude_none=True)
    # Otherwise a run on seen text could be reported without its warning.
    return digest(protocol, spec.sample.model_dump(), settings, *(["seen"] if spec.allow_seen_test else []))


def _follows_its_order(run: RunResult, spec: Spec) -> bool:
    """The fingerprint leaves the orders out."""
    if not isinstance(spec.protocol, SpanKlProtocol):
        return True
    tasks = list(spec.protocol.tasks)
    return all(
        step.task == tasks[at] for step, at in zip(run.steps, spec.protocol.orders[run.order], strict=False)
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def this_machine() -> dict[str, str]:
    number_format = str(hardware.training_dtype()).removeprefix("torch.")
    versions = {name: version(name) for name in ("torch", "transformers")}
    machine = f"{hardware.description()}, training in {number_format}"
    return {"hardware": machine, "code": code_version()} | versions
