"""What the LoRAs themselves cost, apart from the longer prompts and answers that more tasks bring."""

from collections.abc import Sequence
from itertools import cycle

from eval.speed.report import Section
from eval.speed.setting import Setting
from eval.speed.tasks import TASK_COUNTS
from eval.speed.timing import Tagger, one_at_a_time, race
from gencner.corpus.documents import Mention
from gencner.evaluation.methods.empty_adapter import load_empty_adapter
from gencner.extraction.models import LoadedModels
from gencner.generator.decoding import Generator
from gencner.generator.engines.interface import Adapter, Request
from gencner.text.words import split_words

SENTENCES_AT_ONCE = 64


def adapters(setting: Setting) -> Section:
    models = LoadedModels(setting.store("fewnerd"), "local")
    generator, learned = models.generator, list(models.adapters.values())
    readers = {"0": _reader(generator, [load_empty_adapter(generator.engine)])}
    readers |= {str(count): _reader(generator, learned[:count]) for count in TASK_COUNTS}
    documents = setting.sample("fewnerd-16k", "test", setting.generated)
    timed = race(readers, documents, (), setting.repeats)
    alone = race({n: one_at_a_time(r) for n, r in readers.items()}, documents[: setting.alone], (), repeats=1)
    return Section(
        "The cost of the LoRAs",
        f"The local engine reads {len(documents):,} fewnerd-16k test sentences and predicts one token for "
        f"each. The sentences are dealt out among the adapters, so every row computes the same tokens. The "
        f"first {min(setting.alone, len(documents)):,} are also timed one at a time, once.",
        ["adapters", "sentences a second", "milliseconds, alone"],
        [[count, f"{timed[count].rate:.1f}", f"{1000 * alone[count].seconds:.1f}"] for count in readers],
    )


def _reader(generator: Generator, among: Sequence[Adapter]) -> Tagger:
    prompts, turns = generator.prompts, cycle(among)

    def request(text: str) -> Request:
        tokens = prompts.text(prompts.words([word.form for word in split_words(text)]))
        return Request(next(turns), tokens, (), prompts.stop, max_tokens=1)

    def read(texts: Sequence[str]) -> list[list[Mention]]:
        requests = [request(text) for text in sorted(texts, key=len)]
        for at in range(0, len(requests), SENTENCES_AT_ONCE):
            with generator.engine.session() as complete:
                complete(sorted(requests[at : at + SENTENCES_AT_ONCE], key=lambda each: each.adapter.name))
        return [[] for _ in texts]

    return read
