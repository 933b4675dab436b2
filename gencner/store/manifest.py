"""The contents of `manifest.json`. A change to these classes is a change of the store's format."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from gencner.entities import Mode
from gencner.errors import InputError, StoreError

FORMAT = 2
MAX_OFFSET = 20
TASK_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"

Probability = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(gt=0, lt=1)]
Offset = Annotated[float, Field(ge=-MAX_OFFSET, le=MAX_OFFSET)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ModelRef(_Record):
    """A hub model and its commit, or a folder (relative to the store) and a digest of its files."""

    name: str
    revision: str
    local: bool = False


class Template(_Record):
    """The generator's prompt. `prompts/README.md` explains the parts."""

    text: str
    label: str
    mention: str


class Folder(_Record):
    """A folder of the store, with the SHA-256 of each of its files."""

    path: Annotated[str, Field(pattern=r"^(tasks|filters)/[A-Za-z0-9_-]+$")]
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]


class Band(_Record):
    """The generator is asked about a (sentence, label) pair when a span scores from `low` to `high`.

    It reads `context` words before and after that span, or without one the sentence. A `low` of 0 asks
    about every pair. `share` of the dev pairs were asked, for an F1 of `f1`.
    """

    low: Probability
    high: Probability
    weight: Probability
    threshold: Threshold
    share: Probability
    f1: float
    context: tuple[NonNegativeInt, NonNegativeInt] | None = None


class Calibration(_Record):
    """What was fitted on dev. `bands` run from narrowest to widest; `band` is the one in use."""

    fast_threshold: Threshold
    generate_threshold: Threshold
    band: Band
    bands: tuple[Band, ...]


class Measured(_Record):
    """A task's figures on its dev set, as of the store version that learned it."""

    version: int
    f1: dict[Mode, float]
    filter_recall: float
    train_sentences: int
    dev_mentions: int


class Task(_Record):
    """`refines` names, for a label, the earlier labels that it is a special case of.

    `offsets` are added to the log-odds of a label's filter scores, to undo what later tasks did to them.
    """

    name: Annotated[str, Field(pattern=f"^{TASK_NAME}$")]
    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    adapter: Folder
    calibration: Calibration
    measured: Measured
    refines: dict[str, tuple[str, ...]] = {}
    offsets: dict[str, Offset] = {}


class Models(_Record):
    """What the first task settles for all later ones."""

    preset: str
    base_model: ModelRef
    encoder: ModelRef
    load_in_4bit: bool
    template: Template


class Manifest(_Record):
    """One version of a store. `parent` is the version that a rollback returns to."""

    format: Annotated[int, Field(ge=FORMAT)] = FORMAT
    version: int = 0
    parent: int | None = None
    models: Models | None = None
    filter: Folder | None = None
    tasks: tuple[Task, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.tasks and not (self.models and self.filter):
            raise ValueError("it has tasks but no models or no filter")
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("two tasks own the same label")
        return self

    @property
    def labels(self) -> list[str]:
        return [label for task in self.tasks for label in task.labels]

    @property
    def folders(self) -> list[Folder]:
        return [*([self.filter] if self.filter else []), *(task.adapter for task in self.tasks)]

    @property
    def refines(self) -> dict[str, set[str]]:
        """Only a label of an earlier task can be refined, so no two labels outdo each other."""
        earlier: set[str] = set()
        refines: dict[str, set[str]] = {}
        for task in self.tasks:
            refines |= {label: earlier.intersection(general) for label, general in task.refines.items()}
            earlier.update(task.labels)
        return refines

    def without(self, task_name: str) -> tuple[Task, ...]:
        return tuple(task for task in self.tasks if task.name != task_name)

    def select(self, labels: Iterable[str] | None) -> list[str]:
        """The wanted labels in the store's order, or all of them for None."""
        if labels is None:
            return self.labels
        wanted = {labels} if isinstance(labels, str) else set(labels)
        if unknown := sorted(wanted - set(self.labels)):
            known = ", ".join(self.labels) or "none yet; add a task with `gencner learn`"
            raise InputError(f"Unknown label {', '.join(map(repr, unknown))}. The store knows: {known}.")
        if not wanted:
            raise InputError(
                f"The list of labels is empty. Leave it out, or name some of: {', '.join(self.labels)}."
            )
        return [label for label in self.labels if label in wanted]

    def summary(self) -> dict[str, Any]:
        """What `tasks --json` and the server's /v1/tasks report."""
        return {
            "version": self.version,
            "base_model": self.models and self.models.base_model.name,
            "encoder": self.models and self.models.encoder.name,
            "tasks": [
                {
                    "name": task.name,
                    "labels": list(task.labels),
                    "f1": task.measured.f1,
                    "filter_recall": task.measured.filter_recall,
                    "asked_share": task.calibration.band.share,
                    "measured_at_version": task.measured.version,
                }
                for task in self.tasks
            ],
        }

    def to_bytes(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                raise StoreError(
                    f"{path} has store format {fields['format']}, and this gencner reads up to {FORMAT}. "
                    "Upgrade gencner to open it."
                )
            if fields["format"] == 1:  # it only lacks the offsets
                fields["format"] = FORMAT
            return cls.model_validate(fields)
        except ValidationError as error:
            cause = "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:3])
        except (ValueError, RecursionError) as error:
            cause = f"it is not JSON: {error}"
        except (KeyError, TypeError):
            cause = "it has no format number"
        raise StoreError(
            f"{path} is damaged ({cause}). Restore it from a backup. Copying the newest file of the store's "
            "history folder over it also works, but loses the last change."
        )
