"""The models and training settings that a new store can start from."""

from dataclasses import dataclass, replace

from gencner.errors import InputError
from gencner.extraction.options import SMALL_MODEL_MENTIONS
from gencner.generator.training import GeneratorSettings
from gencner.spanfilter.training import FilterSettings
from gencner.training import Schedule


@dataclass(frozen=True, slots=True)
class Preset:
    """`cascade` shows `context` words before and after an unsure span, or without one the sentence.

    The base model can keep count of `most_mentions` in one text.
    """

    base_model: str
    encoder: str
    template: str
    filter: FilterSettings
    generator: GeneratorSettings
    most_mentions: int
    context: tuple[int, int] | None = None

    def from_general_adapter(self) -> "Preset":
        """A LoRA that already knows the answers' format needs fewer and smaller steps."""
        own = self.generator
        schedule = replace(own.schedule, max_epochs=max(own.schedule.epochs, 0.6 * own.schedule.max_epochs))
        return replace(self, generator=replace(own, schedule=schedule, rate=0.3 * own.rate, most_haste=2.0))

    def with_epochs(self, *, filter: float | None, generator: float | None) -> "Preset":
        expert, trunk = (each.lasting(filter) for each in (self.filter.schedule, self.filter.trunk_schedule))
        return replace(
            self,
            filter=replace(self.filter, schedule=expert, trunk_schedule=trunk),
            generator=replace(self.generator, schedule=self.generator.schedule.lasting(generator)),
        )


FOUNDATION_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FILTER = FilterSettings(
    Schedule(batch_size=32, epochs=3, min_steps=200, max_epochs=25),
    trunk_schedule=Schedule(batch_size=16, epochs=2, min_steps=120, max_epochs=12),
    encoder_rate=1e-4,
)
PRESETS = {
    "cpu": Preset(
        base_model="HuggingFaceTB/SmolLM2-135M",
        encoder=FOUNDATION_ENCODER,
        template="compact",
        filter=_FILTER,
        generator=GeneratorSettings(
            Schedule(batch_size=32, epochs=1, min_steps=400, max_epochs=5), rate=2e-3, rank=8
        ),
        most_mentions=SMALL_MODEL_MENTIONS,
        context=(3, 2),
    ),
    "gpu": Preset(
        base_model="Qwen/Qwen3-4B-Base",
        encoder="FacebookAI/roberta-base",
        template="compact",
        filter=replace(_FILTER, encoder_rate=3e-5),
        generator=GeneratorSettings(
            Schedule(batch_size=16, epochs=2, min_steps=400, max_epochs=10),
            rate=2e-4,
            rank=16,
            learns_checks=False,  # without a context, `cascade` decodes
        ),
        most_mentions=12,
    ),
}
DEFAULT_PRESET = "cpu"


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[name]
