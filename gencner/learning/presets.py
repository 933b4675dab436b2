"""The models and training settings that a new store can start from."""

from dataclasses import dataclass, replace

from gencner.errors import InputError
from gencner.generator.training import GeneratorSettings
from gencner.spanfilter.keeping import Keeping
from gencner.spanfilter.training import FilterSettings
from gencner.training import Schedule


@dataclass(frozen=True, slots=True)
class Preset:
    """`cascade` shows `context` words before and after an unsure span, or without one the sentence."""

    base_model: str
    encoder: str
    template: str
    filter: FilterSettings
    generator: GeneratorSettings
    context: tuple[int, int] | None = None

    def with_epochs(self, *, filter: float | None, generator: float | None) -> "Preset":
        return replace(
            self,
            filter=replace(self.filter, schedule=self.filter.schedule.lasting(filter)),
            generator=replace(self.generator, schedule=self.generator.schedule.lasting(generator)),
        )

    def for_same_domain(self) -> "Preset":
        """On text that holds the earlier labels, distillation keeps them; more only slows the new ones."""
        return replace(self, filter=replace(self.filter, keeping=Keeping()))


_KEEPING = Keeping(temperature=3, rehearsal_passages=256, renamed_share=0.3, rehearsal=5)
_FILTER = FilterSettings(
    Schedule(batch_size=32, epochs=4, min_steps=400, max_epochs=30),
    encoder_rate=2e-4,
    prior_logit=-7.0,
    swap_share=0.3,
    lowercase_share=0.1,
    keeping=_KEEPING,
)
PRESETS = {
    "cpu": Preset(
        base_model="HuggingFaceTB/SmolLM2-135M",
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        template="compact",
        filter=_FILTER,
        generator=GeneratorSettings(
            Schedule(batch_size=32, epochs=1, min_steps=400, max_epochs=5), rate=2e-3, rank=8
        ),
        context=(6, 3),
    ),
    "gpu": Preset(
        base_model="Qwen/Qwen3-4B-Base",
        encoder="FacebookAI/roberta-base",
        template="compact",
        filter=replace(_FILTER, encoder_rate=5e-5, keeping=replace(_KEEPING, rehearsal_passages=1024)),
        generator=GeneratorSettings(
            Schedule(batch_size=16, epochs=2, min_steps=400, max_epochs=10), rate=2e-4, rank=16
        ),
    ),
}
DEFAULT_PRESET = "cpu"


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[name]
