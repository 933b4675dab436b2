"""The training loop of both models: seeded, checkpointed, and resumed exactly."""

import math
import random
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from gencner.errors import GencnerError
from gencner.system import hardware
from gencner.system.disk import write_atomically, writing_to

CHECKPOINT_SECONDS = 60.0
WARM_UP_SHARE = 0.06
SMALLEST_BATCH = 8

Item = TypeVar("Item")
OnStep = Callable[[int, int, float | None], None]
"""Called with the steps done, the steps in all, and the last loss."""


@dataclass(frozen=True, slots=True)
class Schedule:
    """To come to `min_steps`, a small file gets smaller batches, then more passes, up to `max_epochs`.

    The more batches are `sorted_together` by length, the less is padded, and the less each batch varies.
    """

    batch_size: int
    epochs: float
    min_steps: int
    max_epochs: float
    sorted_together: int = 16

    def lasting(self, epochs: float | None) -> "Schedule":
        """This many passes whatever the file's size. None changes nothing."""
        return self if epochs is None else replace(self, epochs=float(epochs), max_epochs=float(epochs))

    def batch(self, examples: int) -> int:
        enough = int(self.epochs * examples / self.min_steps) if self.min_steps else self.batch_size
        return min(self.batch_size, max(SMALLEST_BATCH, enough))

    def passes(self, examples: int) -> float:
        return self.steps(examples) / math.ceil(examples / self.batch(examples))

    def steps(self, examples: int) -> int:
        per_epoch = math.ceil(examples / self.batch(examples))
        return math.ceil(min(max(self.epochs * per_epoch, self.min_steps), self.max_epochs * per_epoch))


@dataclass(frozen=True, slots=True)
class Run:
    """Without a `checkpoint` file, a run cannot be resumed."""

    seed: int = 0
    checkpoint: Path | None = None
    on_step: OnStep = lambda done, total, loss: None


def plan_batches(
    items: Sequence[Item],
    length: Callable[[Item], int],
    schedule: Schedule,
    seed: int,
    vary: Callable[[Item, random.Random], Item] = lambda item, generator: item,
) -> list[list[Item]]:
    """Every step's batch. Each pass varies the items anew, and puts those of like length together."""
    generator = random.Random(seed)
    size, steps = schedule.batch(len(items)), schedule.steps(len(items))
    batches: list[list[Item]] = []
    while len(batches) < steps:
        shuffled = [vary(item, generator) for item in generator.sample(items, len(items))]
        pool = size * schedule.sorted_together
        ordered = [
            i for at in range(0, len(items), pool) for i in sorted(shuffled[at : at + pool], key=length)
        ]
        epoch = [ordered[at : at + size] for at in range(0, len(items), size)]
        batches += generator.sample(epoch, len(epoch))
    return batches[:steps]


def mixed_precision() -> torch.autocast:
    dtype = hardware.training_dtype()
    return torch.autocast(hardware.device().type, dtype, enabled=dtype != torch.float32)


def train(
    model: nn.Module,
    rates: Sequence[tuple[float, Sequence[nn.Parameter]]],
    batches: Sequence[Item],
    loss_of: Callable[[Item], Tensor],
    run: Run,
    parts_of: Callable[[Item], Iterable[Item]] = lambda batch: [batch],
) -> None:
    """AdamW with warm-up and linear decay. `rates` pairs each peak learning rate with its parameters.

    A batch's loss is the sum of those of its parts, of which only one is in memory at a time.
    """
    scaler = torch.GradScaler(hardware.device().type, enabled=hardware.training_dtype() == torch.float16)
    parameters = [parameter for _, group in rates for parameter in group]
    adamw = torch.optim.AdamW([{"params": group} for _, group in rates], weight_decay=0.01, fused=True)
    done = _restore(run.checkpoint, parameters, adamw, scaler)
    saved_at = time.monotonic()
    model.train()
    for step in range(done, len(batches)):
        torch.manual_seed(run.seed * 1_000_003 + step)  # so a resumed run draws the same dropout
        for group, (rate, _) in zip(adamw.param_groups, rates, strict=True):
            group["lr"] = rate * _rate_factor(step, len(batches))
        value = 0.0
        for part in parts_of(batches[step]):
            with mixed_precision():
                loss = loss_of(part)
            scaler.scale(loss).backward()
            value += loss.item()
        scaler.unscale_(adamw)
        nn.utils.clip_grad_norm_(parameters, 1.0)
        scaler.step(adamw)
        scaler.update()
        adamw.zero_grad()
        if not math.isfinite(value):
            raise GencnerError(f"Training diverged at step {step + 1}. Run it again with another --seed.")
        if run.checkpoint and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            _save(run.checkpoint, step + 1, parameters, adamw, scaler)
            saved_at = time.monotonic()
        run.on_step(step + 1, len(batches), value)
    model.eval()


def _rate_factor(step: int, steps: int) -> float:
    warm_up = max(1, round(WARM_UP_SHARE * steps))
    return min((step + 1) / warm_up, (steps - step) / max(1, steps - warm_up))


def _save(
    path: Path,
    done: int,
    parameters: Sequence[nn.Parameter],
    adamw: torch.optim.AdamW,
    scaler: torch.GradScaler,
) -> None:
    tensors = {"done": torch.tensor(done)}
    tensors |= {f"scaler/{name}": torch.tensor(value) for name, value in scaler.state_dict().items()}
    for index, parameter in enumerate(parameters):
        state = {"weights": parameter.data, **adamw.state[parameter]}
        tensors |= {f"{index}/{name}": tensor.contiguous() for name, tensor in state.items()}
    with writing_to(path.parent):
        write_atomically(path, save(tensors))


def _restore(
    path: Path | None, parameters: Sequence[nn.Parameter], adamw: torch.optim.AdamW, scaler: torch.GradScaler
) -> int:
    if path is None or not path.exists():
        return 0
    tensors = load(path.read_bytes())
    done = int(tensors.pop("done"))
    for key, tensor in tensors.items():
        owner, name = key.split("/")
        if owner == "scaler":
            scaler.load_state_dict(scaler.state_dict() | {name: tensor.item()})
            continue
        parameter = parameters[int(owner)]
        if name == "weights":
            parameter.data.copy_(tensor)
        else:
            adamw.state[parameter][name] = tensor.to(parameter.device, copy=True)
    return done
