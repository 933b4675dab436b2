"""The bodies of requests and responses. They are the public contract, and the source of /openapi.json."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from gencner.entities import DEFAULT_THRESHOLD, Mode, Source
from gencner.extraction.options import MAX_NAMES
from gencner.server.limits import MAX_TEXTS

Status = Literal["starting", "ok", "degraded", "unavailable", "draining"]
Part = Literal["store", "engine"]
Texts = Annotated[list[str], Field(max_length=MAX_TEXTS)]
StoreVersion = Annotated[int, Field(description="The version of the store.")]
Offset = Annotated[int, Field(description="In Unicode code points of the text as sent; `end` is exclusive.")]

_TEXT = "Ada flew to Oslo."
_MAX_FIELDS = 100


def _example(example: JsonValue) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [example]})


class ExtractRequest(BaseModel, strict=True, extra="forbid"):
    model_config = _example({"texts": [_TEXT], "threshold": 0.5})

    texts: Texts
    labels: Texts | None = Field(
        default=None, min_length=1, description="Only these. Without it or `find`, all of the store's."
    )
    find: list[str] = Field(
        default=[],
        max_length=MAX_NAMES,
        description="Labels to look for by name, each as `NAME` or as `NAME: DESCRIPTION`.",
    )
    mode: Mode | None = Field(default=None, description="Without it, the server's --mode.")
    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0, le=1, description="The least score to report.")
    nested: bool = Field(default=False, description="Keep entities that overlap.")
    explain: bool = Field(default=False, description="Add `source` to each entity.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_many_fields(cls, body: object) -> object:
        """Each unknown field would become an error of its own, and other requests would wait for that."""
        if isinstance(body, dict) and len(body) > _MAX_FIELDS:
            raise ValueError(f"it has {len(body):,} fields. Send the texts as a list under `texts`")
        return body


class Entity(BaseModel):
    start: Offset
    end: Offset
    text: str
    label: str
    score: float = Field(ge=0, le=1)
    source: Source | None = Field(
        default=None, description="With `explain`: the model or rule that settled the entity."
    )


class Result(BaseModel):
    entities: list[Entity]
    warnings: list[str] = Field(
        default=[], description="What was cut short or rejected. Absent if nothing was."
    )


class ExtractResponse(BaseModel):
    model_config = _example(
        {
            "version": 3,
            "results": [
                {"entities": [{"start": 0, "end": 3, "text": "Ada", "label": "person", "score": 0.98}]}
            ],
        }
    )

    version: StoreVersion
    results: list[Result] = Field(description="One for each text, in order.")


class TokenClassificationParameters(BaseModel, strict=True):
    ignore_labels: Texts | None = Field(default=None, description="Labels to leave out of the answer.")
    aggregation_strategy: Literal["simple", "first", "average", "max"] | None = Field(
        default=None,
        description="Each gives whole mentions. There are no single tokens to give, so no `none`.",
    )


class TokenClassificationRequest(BaseModel, strict=True):
    """Fields that only a Hugging Face pipeline needs, such as `stride`, are ignored."""

    model_config = _example({"inputs": _TEXT})

    inputs: str | Texts
    parameters: TokenClassificationParameters = TokenClassificationParameters()


class EntityGroup(BaseModel):
    model_config = _example({"entity_group": "person", "score": 0.98, "word": "Ada", "start": 0, "end": 3})

    entity_group: str
    score: float = Field(ge=0, le=1)
    word: str
    start: Offset
    end: Offset


class Task(BaseModel):
    name: str
    labels: list[str]
    f1: dict[Mode, float] = Field(description="On held-out text, from 0 to 100. Empty if unmeasured.")
    f1_interval: tuple[float, float] | None = Field(description="The 95% interval of the F1 in `fast`.")
    filter_recall: float | None
    asked_share: float = Field(description="Of the dev pairs, those that cascade sent to the generator.")
    measured_at_version: StoreVersion


class Tasks(BaseModel):
    version: StoreVersion
    base_model: str | None
    encoder: str | None
    tasks: list[Task]


class Health(BaseModel):
    model_config = _example({"status": "ok", "version": 3, "problems": {}})

    status: Status
    version: StoreVersion | None
    problems: dict[Part, str]

    @property
    def ready(self) -> bool:
        return self.status in ("ok", "degraded")


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Error(BaseModel):
    model_config = _example({"error": "Unknown label 'drug'. The store knows: person, location."})

    error: str = Field(description="The cause, and the remedy.")
