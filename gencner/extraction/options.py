"""What a caller asks for, and which of a store's tasks and labels that comes to."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from gencner.corpus.labels import label_fault, normal_label
from gencner.entities import DEFAULT_THRESHOLD, MODES, Mode
from gencner.errors import InputError
from gencner.store.manifest import Calibration, Manifest

MAX_NAMES = 64
MAX_NAME_CHARS = 300
SMALL_MODEL_MENTIONS = 3  # the most that the shipped base model can keep count of in one text
# Checks by the small generator made labels by name no better, so `cascade` spares the time.
BY_NAME = Calibration.never_asking(0.18).of_new_task(SMALL_MODEL_MENTIONS)


@dataclass(frozen=True, slots=True)
class Options:
    """`find` holds labels to look for by name. Without those, `labels` None is all of the store's."""

    mode: Mode = "cascade"
    labels: tuple[str, ...] | None = None
    threshold: float = DEFAULT_THRESHOLD
    nested: bool = False
    budget: float | None = None
    find: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode {self.mode!r}. Use one of: {', '.join(MODES)}.")
        for name, value in (("threshold", self.threshold), ("budget", self.budget or 0)):
            if not (hasattr(value, "__float__") and 0 <= value <= 1):
                raise InputError(f"The {name} must be from 0 to 1, and is {value}.")

    @property
    def may_ask(self) -> bool:
        """Whether the generator can be needed."""
        return self.mode == "generate" or (self.mode == "cascade" and self.budget != 0)


@dataclass(frozen=True, slots=True)
class Selection:
    """`own` are the store's labels. `named` gives the label for each name that is looked for as it is."""

    own: list[str]
    named: Mapping[str, str]
    refines: Mapping[str, Collection[str]]

    @classmethod
    def of(cls, manifest: Manifest, options: Options) -> "Selection":
        """A name that is one of the store's labels goes to its task, which has learned it."""
        names = labels_of_names(options.find)
        own = [] if names and options.labels is None else manifest.select(options.labels)
        named = {name: label for name, label in names.items() if label not in manifest.labels}
        if named and not manifest.foundation:
            raise InputError(
                "This store cannot find a label by its name, since none of its tasks reads the foundation. "
                "Use the starter store, or add a task to this one with `gencner learn TASK --labels NAMES`."
            )
        own = [label for label in manifest.labels if label in own or label in names.values()]
        return cls(own, named, manifest.refines | dict.fromkeys(named.values(), own))

    @property
    def labels(self) -> list[str]:
        return [*self.own, *self.named.values()]


def listed_names(given: object, argument: str) -> tuple[str, ...]:
    """The names in a caller's argument, which may be a single one."""
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"`{argument}` takes a list of names, unlike {given!r:.80}.")
    return tuple(map(str, names))


def labels_of_names(names: Iterable[str]) -> dict[str, str]:
    """`drug: a medicine` is the label `drug`, with a description."""
    labels = {name: normal_label(str(name).partition(":")[0].strip()) for name in names}
    if len(labels) > MAX_NAMES or any(len(str(name)) > MAX_NAME_CHARS for name in labels):
        raise InputError(
            f"Name at most {MAX_NAMES} labels, each with its description in {MAX_NAME_CHARS} characters."
        )
    for name, label in labels.items():
        if not isinstance(name, str) or not name.isprintable():
            raise InputError(f"A label's name is one line of text, unlike {name!r}.")
        if fault := label_fault(label):
            raise InputError(f"{fault} Write each as NAME or as NAME: DESCRIPTION.")
    if len(set(labels.values())) < len(labels):
        raise InputError("A label is named twice, with different descriptions. Keep one.")
    return labels
