"""The contents of `manifest.json`. A change to these classes is a change of the store's format."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from gencner.entities import Mode
from gencner.errors import InputError, StoreError

FORMAT = 3
MAX_OFFSET = 20
TASK_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
FOLDER_KINDS = ("trunks", "experts", "tasks", "terms", "filters")
TRUNK_WEIGHTS = "trunk.safetensors"
NAME_LAYERS = "names.safetensors"
TERMS = "terms.json"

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
    check: str = "{span} ="  # which older stores lack


class Folder(_Record):
    """A folder of the store, with the SHA-256 of each of its files."""

    path: Annotated[str, Field(pattern=rf"^({'|'.join(FOLDER_KINDS)})/[A-Za-z0-9_-]+$")]
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]

    @property
    def name(self) -> str:
        return self.path.partition("/")[2]


class TrunkRef(_Record):
    """A frozen encoder. Without `weights` it is as it was published."""

    encoder: ModelRef
    weights: Folder | None = None

    @property
    def key(self) -> str:
        """The same for the same trunk, in any store."""
        return f"{self.encoder.revision} {self.weights and self.weights.files}"

    @property
    def weights_file(self) -> str:
        is_of_format_2 = self.weights and self.weights.path.startswith("filters/")
        return "filter.safetensors" if is_of_format_2 else TRUNK_WEIGHTS

    @property
    def knows_names(self) -> bool:
        """Whether it is a foundation's."""
        return self.weights is not None and NAME_LAYERS in self.weights.files


class Filter(_Record):
    """A task's slow expert, and the trunk that it reads.

    A task of format 1 or 2 has no `expert` folder. Its expert lies in the trunk's file, it reads sentences
    and not passages, and `offsets` are added to its labels' log-odds.
    """

    labels: tuple[str, ...]
    trunk: TrunkRef
    expert: Folder | None
    offsets: dict[str, Offset] = {}

    @model_validator(mode="after")
    def _has_an_expert(self) -> Self:
        if not (self.expert or self.trunk.weights):
            raise ValueError("it has no filter")
        return self


class Rules(_Record):
    """What finds a task's mentions without a model. `recognisers` are built in, and named by their labels."""

    terms: Folder | None = None
    patterns: dict[str, tuple[str, ...]] = {}
    recognisers: tuple[str, ...] = ()


class Band(_Record):
    """The generator is asked about a (sentence, label) pair when a span scores from `low` to `high`.

    It reads `context` words before and after that span, or without one the sentence. A `low` of 0 asks
    about every pair. `share` of the dev pairs were asked, for an F1 of `f1`.

    With a `neutral` probability, it only checks the filter's spans, and raises those that it gives more.
    """

    low: Probability
    high: Probability
    weight: Probability
    threshold: Threshold
    share: Probability
    f1: float
    context: tuple[NonNegativeInt, NonNegativeInt] | None = None
    neutral: Threshold | None = None


class Calibration(_Record):
    """What was fitted on held-out text. `bands` run from narrowest to widest; `band` is the one in use.

    They hold for one way of asking the generator. A text with more than `most_mentions` is read in halves,
    a `lead_in` goes before its first word, and a doubtful mention's `runner_up` is decoded too.
    """

    fast_threshold: Threshold
    generate_threshold: Threshold
    band: Band
    bands: tuple[Band, ...]
    most_mentions: NonNegativeInt | None = None
    lead_in: bool = False
    runner_up: bool = False

    @classmethod
    def never_asking(cls, threshold: float, f1: float = 0) -> "Calibration":
        band = Band(low=1, high=1, weight=0, threshold=threshold, share=0, f1=f1)
        return cls(fast_threshold=threshold, generate_threshold=threshold, band=band, bands=(band,))

    def of_new_task(self, most_mentions: int) -> "Calibration":
        """The defaults are those of format 2, whose tasks must keep their scores."""
        return self.model_copy(update={"most_mentions": most_mentions, "lead_in": True, "runner_up": True})


class Measured(_Record):
    """A task's figures on held-out text. `interval` is the 95% interval of its F1 in `fast`."""

    version: int
    f1: dict[Mode, float] = {}
    interval: tuple[float, float] | None = None
    filter_recall: float | None = None
    train_sentences: int = 0
    dev_mentions: int = 0


class Task(_Record):
    """`refines` names, for a label, the labels that it is a special case of. One of the two is the task's.

    `adapter` is its own LoRA or a general adapter, which is asked about a label by its `wordings`, if any.
    """

    name: Annotated[str, Field(pattern=f"^{TASK_NAME}$")]
    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    filter: Filter | None = None
    adapter: Folder | None = None
    wordings: dict[str, str] = {}
    rules: Rules | None = None
    calibration: Calibration = Calibration.never_asking(0.5)
    measured: Measured = Measured(version=0)
    refines: dict[str, tuple[str, ...]] = {}

    @property
    def folders(self) -> list[Folder]:
        of_filter = (self.filter.trunk.weights, self.filter.expert) if self.filter else ()
        return [folder for folder in (*of_filter, self.adapter, self.rules and self.rules.terms) if folder]

    def apart_from(self, labels: set[str]) -> "Task":
        """Without its refinements that involve these labels."""
        kept = {new: tuple(g for g in old if g not in labels) for new, old in self.refines.items()}
        return self.model_copy(update={"refines": {n: o for n, o in kept.items() if o and n not in labels}})


class Models(_Record):
    """What the first task with an adapter settles for later ones. A task may name another `encoder`.

    The `general` adapter knows labels by name. New LoRAs start from it, and tasks without one use it.
    """

    preset: str
    base_model: ModelRef
    encoder: ModelRef
    load_in_4bit: bool
    template: Template
    general: Folder | None = None

    def has_generator_of(self, other: "Models") -> bool:
        """Whether a LoRA that was trained for the one gives the same answers in the other."""
        mine, theirs = ((m.base_model.revision, m.load_in_4bit, m.template) for m in (self, other))
        return mine == theirs


class Manifest(_Record):
    """One version of a store. `parent` is the version that a rollback returns to."""

    format: Annotated[int, Field(ge=FORMAT)] = FORMAT
    version: int = 0
    parent: int | None = None
    models: Models | None = None
    tasks: tuple[Task, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.has_adapters and not self.models:
            raise ValueError("it has adapters but no models")
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("two tasks own the same label")
        for task in self.tasks:
            if not (task.filter or task.rules) or (task.filter and {*task.filter.labels} - {*task.labels}):
                raise ValueError(f"task {task.name} has no filter or rules that fit its labels")
        return self

    @property
    def labels(self) -> list[str]:
        return [label for task in self.tasks for label in task.labels]

    @property
    def folders(self) -> list[Folder]:
        return _distinct([*(folder for task in self.tasks for folder in task.folders), self.general])

    @property
    def adapters(self) -> list[Folder]:
        return _distinct([*(task.adapter for task in self.tasks), self.general])

    @property
    def general(self) -> Folder | None:
        return self.models.general if self.models else None

    @property
    def has_adapters(self) -> bool:
        return any(task.adapter for task in self.tasks)

    @property
    def foundation(self) -> TrunkRef | None:
        """The newest task's, where tasks read the foundations of several releases."""
        trunks = (task.filter.trunk for task in reversed(self.tasks) if task.filter)
        return next((trunk for trunk in trunks if trunk.knows_names), None)

    @property
    def refines(self) -> dict[str, set[str]]:
        """Where tasks disagree the earlier one stands, so no two labels outdo each other."""
        refines: dict[str, set[str]] = {}
        for task in self.tasks:
            for label, general in task.refines.items():
                refines.setdefault(label, set()).update(g for g in general if label not in refines.get(g, ()))
        return refines

    def task(self, name: str) -> Task:
        for task in self.tasks:
            if task.name == name:
                return task
        names = ", ".join(task.name for task in self.tasks) or "none"
        raise InputError(f"The store has no task {name!r}. Its tasks: {names}.")

    def without(self, task_name: str) -> tuple[Task, ...]:
        return tuple(task for task in self.tasks if task.name != task_name)

    def select(self, labels: Iterable[str] | None) -> list[str]:
        """The wanted labels in the store's order, or all of them for None."""
        if labels is None:
            return self.labels
        wanted = {labels} if isinstance(labels, str) else set(labels)
        if unknown := sorted(wanted - set(self.labels)):
            known = ", ".join(self.labels) or "none yet; add a task with `gencner learn`"
            raise InputError(
                f"Unknown label {', '.join(map(repr, unknown))}. The store knows: {known}. "
                'To look for a label by its name alone, list it under "find" (in a command, --find).'
            )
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
                    "f1_interval": task.measured.interval,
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
            upgrade = _upgraded if fields["format"] in (1, 2) else _without_untaught_checks
            return cls.model_validate(upgrade(fields))
        except ValidationError as error:
            cause = "; ".join(": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:3])
        except (ValueError, RecursionError) as error:
            cause = f"it is not JSON: {error}"
        except (LookupError, TypeError, AttributeError):
            cause = "it has no format number, or lacks a part of its format"
        raise StoreError(
            f"{path} is damaged ({cause}). Restore it from a backup. Copying the newest file of the store's "
            "history folder over it also works, but loses the last change."
        )


def _distinct(folders: Iterable[Folder | None]) -> list[Folder]:
    return list({folder.path: folder for folder in folders if folder}.values())


def _without_untaught_checks(fields: dict[str, Any]) -> dict[str, Any]:
    """Where the prompt has no `check`, no LoRA has learned one, and each would refuse every span."""
    if (models := fields.get("models")) and "check" not in models["template"]:
        for own in (task["calibration"] for task in fields["tasks"]):
            own["bands"] = [band for band in own["bands"] if not band.get("neutral")]
            if own["band"].get("neutral"):
                own["band"] = own["bands"][0]
    return fields


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """In formats 1 and 2 all tasks share one filter. It becomes their frozen trunk."""
    weights, earlier = fields.pop("filter"), set[str]()
    for task in fields["tasks"]:
        trunk = {"encoder": fields["models"]["encoder"], "weights": weights}
        offsets = task.pop("offsets", {})
        task["filter"] = {"labels": task["labels"], "trunk": trunk, "expert": None, "offsets": offsets}
        task["refines"] = {new: sorted(earlier & {*old}) for new, old in task.get("refines", {}).items()}
        earlier.update(task["labels"])
    return fields | {"format": FORMAT}
