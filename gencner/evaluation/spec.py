"""What a spec may say. A change to these classes is a change of the spec format."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from gencner.entities import MODES, Mode
from gencner.errors import InputError
from gencner.store.manifest import TASK_NAME

Name = Annotated[str, Field(pattern=f"^{TASK_NAME}$")]
Labels = Annotated[tuple[str, ...], Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

ONLY_ORDER = "given"  # its name, in a protocol without `orders`

_MERGED_TABLES = ("protocol", "defaults")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Files(_Table):
    """Anything that `learn` reads, named from the --data folder."""

    train: str
    dev: str | None = None
    test: str
    map: str | None = None


class SpanKlProtocol(Files):
    """A task's labels may hold `*`. An order lists positions in `tasks`."""

    kind: Literal["spankl"]
    dev: str
    tasks: Annotated[dict[Name, Labels], Field(min_length=1)]
    orders: Annotated[dict[Name, tuple[int, ...]], Field(min_length=1)]
    training: Literal["split", "filter"] = "split"

    @model_validator(mode="after")
    def _orders_are_permutations(self) -> Self:
        for name, order in self.orders.items():
            if sorted(order) != list(range(len(self.tasks))):
                raise ValueError(f"order {name} must hold each of 0 to {len(self.tasks) - 1} once")
        return self


class FgPgProtocol(Files):
    kind: Literal["fg-pg"]
    dev: str
    setting: Annotated[str, Field(pattern=r"^FG-[1-9]\d{0,3}-PG-[1-9]\d{0,3}$")]
    slices: str | None = None


class OwnTask(Files):
    """Without `dev`, a part of `train` is held out, as `learn` does it."""

    labels: Labels = ("*",)


class SequenceProtocol(_Table):
    kind: Literal["sequence"]
    tasks: Annotated[dict[Name, OwnTask], Field(min_length=1)]


class Sample(_Table):
    """At most this many sentences for each task's train and dev, and from each test file."""

    train: PositiveInt | None = None
    dev: PositiveInt | None = None
    test: PositiveInt | None = None


class Product(_Table):
    """The epochs, `same_domain` and `quick` are as for `learn`. A task is fitted on `dev_sentences` at most.

    A `plain` task starts from the encoder and the base model as they were published. With
    `filter_only` it gets no LoRA of its own, which saves most of the time where only `fast` is scored.
    """

    kind: Literal["gencner"]
    modes: Annotated[tuple[Mode, ...], Field(min_length=1)] = MODES
    preset: str | None = None
    base_model: str | None = None
    encoder: str | None = None
    encoder_rate: PositiveFloat | None = None
    template: Literal["compact", "padellm"] | None = None
    filter_epochs: PositiveFloat | None = None
    generator_epochs: PositiveFloat | None = None
    dev_sentences: PositiveInt | None = None
    same_domain: bool | None = None
    quick: bool | None = None
    filter_only: bool | None = None
    plain: bool | None = None


class EncoderBaseline(_Table):
    """The defaults are SpanKL's for OntoNotes."""

    encoder: str = "google-bert/bert-base-cased"
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 32
    rate: PositiveFloat = 5e-5


class SpanBaseline(EncoderBaseline):
    """With `fit_threshold`, each task decides at a threshold fitted on its dev, and not at 0.5.

    `later_pace` and `freeze_old_heads` hold on to the old labels in the way of CFNER's taggers.
    """

    kind: Literal["fse", "spankl", "upper-bound"]
    fit_threshold: bool | None = None
    later_pace: PositiveFloat | None = None
    freeze_old_heads: bool | None = None
    ablation: Literal["no-fast-expert", "unshared-fast-expert", "no-sampling", "length-limit"] | None = None

    @model_validator(mode="after")
    def _only_fse_has_ablations(self) -> Self:
        if self.ablation and self.kind != "fse":
            raise ValueError('only kind = "fse" has an ablation')
        return self


class TaggerSettings(EncoderBaseline):
    """`later_pace` multiplies the encoder's rate after the first step. The defaults follow the protocol.

    With `fit_threshold`, a task's tags get an offset that is fitted on its dev, and later steps inherit it.
    """

    classifier: Literal["cosine", "linear"] | None = None
    later_pace: PositiveFloat | None = None
    fit_threshold: bool | None = None


class TaggingBaseline(TaggerSettings):
    kind: Literal["fine-tuning", "extendner"]


class Spt(TaggerSettings):
    """`alpha` is the old weights' part in a fusion, and `gamma` the share of weights that are fused.

    `cpfd = false` leaves out the terms of CPFD's loss that SPT may or may not have kept.
    """

    kind: Literal["spt"]
    alpha: Share | None = None
    gamma: Share | None = None
    cpfd: bool = True
    ablation: Literal["no-attention", "no-pseudo-labels", "no-fusion"] | None = None


class TunedLlm(_Table):
    kind: Literal["autoreg-aug", "autoreg-struct", "one-step"]
    preset: str | None = None
    base_model: str | None = None
    from_general: bool | None = None


class PromptedLlm(_Table):
    """With a `url`, `model` is its name on that OpenAI-compatible server."""

    kind: Literal["prompted"]
    model: str
    shots: Annotated[int, Field(ge=0)] = 0
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    max_tokens: PositiveInt | None = None


Protocol = SpanKlProtocol | FgPgProtocol | SequenceProtocol
MethodSettings = Product | SpanBaseline | TaggingBaseline | Spt | TunedLlm | PromptedLlm


class Published(_Table):
    """`figures` are the protocol's headline figures, in the order of the report's columns."""

    figures: Annotated[tuple[float, ...], Field(min_length=1, max_length=2)]
    source: str


class Spec(_Table):
    title: str
    note: str = ""
    allow_seen_test: bool = False
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1)] = (0,)
    protocol: Annotated[Protocol, Field(discriminator="kind")]
    sample: Sample = Sample()
    sha256: dict[str, str] = {}
    methods: Annotated[
        dict[Name, Annotated[MethodSettings, Field(discriminator="kind")]], Field(min_length=1)
    ]
    published: dict[str, Published] = {}

    @property
    def files(self) -> list[Files]:
        protocol = self.protocol
        return list(protocol.tasks.values()) if isinstance(protocol, SequenceProtocol) else [protocol]

    @property
    def orders(self) -> list[str]:
        return list(self.protocol.orders) if isinstance(self.protocol, SpanKlProtocol) else [ONLY_ORDER]

    @model_validator(mode="after")
    def _is_fair(self) -> Self:
        sources = {s for files in self.files for s in (files.train, files.dev, files.test) if s}
        if isinstance(self.protocol, FgPgProtocol):
            sources.add(self.protocol.slices or "the published slices")
        if self.published and (self.sample.train or self.sample.test or not sources <= set(self.sha256)):
            raise ValueError(
                "[published] needs the same data: all of train and test, given slices, and each file's sha256"
            )
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("`seeds` holds a seed twice")
        has_upper_bound = any(method.kind == "upper-bound" for method in self.methods.values())
        if has_upper_bound and len({(files.train, files.dev, files.map) for files in self.files}) > 1:
            raise ValueError("the upper bound needs every task labelled in the same train and dev files")
        return self


def read_spec(path: Path) -> Spec:
    fields = _read_tables(path, ())
    _apply_defaults(fields, path)
    try:
        return Spec.model_validate(fields)
    except ValidationError as error:
        faults = [
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), _wording(fault)]))
            for fault in error.errors()
        ]
    raise InputError(
        "\n  ".join([f"{path} is not a valid spec (docs/evaluation.md lists its keys):", *faults])
    )


def _wording(fault: Any) -> str:
    plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    return plain.get(fault["type"]) or str(fault["msg"]).removeprefix("Value error, ")


def _read_tables(path: Path, extenders: tuple[Path, ...]) -> dict[str, Any]:
    """A spec that `extends` another takes its keys, but not its published figures."""
    if path.resolve() in extenders:
        raise InputError(f"{path} extends itself. Remove one of the `extends` lines.")
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the spec {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}.") from error
    if "extends" not in fields:
        return fields
    base = _read_tables(path.parent / str(fields.pop("extends")), (*extenders, path.resolve()))
    base.pop("published", None)
    for table in _MERGED_TABLES:
        if isinstance(base.get(table), dict) and isinstance(fields.get(table), dict):
            fields[table] = base[table] | fields[table]
    return base | fields


def _apply_defaults(fields: dict[str, Any], path: Path) -> None:
    """A method's kind is its name unless it gives one. It takes the defaults that it has keys for."""
    defaults, methods = fields.pop("defaults", {}), fields.get("methods")
    keys = {
        kind: set(table.model_fields) - {"kind"}
        for table in get_args(MethodSettings)
        for kind in get_args(table.model_fields["kind"].annotation)
    }
    known = set().union(*keys.values())
    if not isinstance(defaults, dict) or not known.issuperset(defaults):
        raise InputError(f"{path}: [defaults] must be a table with some of: {', '.join(sorted(known))}.")
    for name, method in methods.items() if isinstance(methods, dict) else ():
        if isinstance(method, dict):
            for key in keys.get(str(method.setdefault("kind", name)), set()).intersection(defaults):
                method.setdefault(key, defaults[key])
