"""What two-step decoding and tree packing gain, on one adapter with four labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from eval.speed.peers import LEAST_GAIN, default_and_thrifty
from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from eval.speed.timing import Tagger, one_at_a_time, race, tagger_of
from gencner.corpus.documents import Mention
from gencner.evaluation.methods.interface import System
from gencner.evaluation.methods.metered import RelayEngine
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.interface import Adapter, Complete, Completion, Request, Tokens

SEQUENCES_AT_ONCE = 128


class Unpacked(RelayEngine):
    """Each count and each mention is a sequence of its own, with its own cache. They are still batched."""

    @contextmanager
    def session(self) -> Iterator[Complete]:
        with ExitStack() as self._sessions:
            self._holders: dict[tuple[Adapter, Tokens], Complete] = {}
            with super().session() as complete:
                yield complete

    def relay(self, complete: Complete, requests: Sequence[Request]) -> list[Completion]:
        apart = [self._apart(request) for request in requests]
        new = [request for request in apart if request.allowed is None]
        for at, request in enumerate(new):
            if at % SEQUENCES_AT_ONCE == 0:
                complete = self._sessions.enter_context(self.engine.session())
            self._holders[request.adapter, request.text] = complete
        by_holder: dict[Complete, list[Request]] = defaultdict(list)
        for request in apart:
            by_holder[self._holders[request.adapter, request.text]].append(request)
        done = {r: c for holder, own in by_holder.items() for r, c in zip(own, holder(own), strict=True)}
        return [done[request] for request in apart]

    def _apart(self, request: Request) -> Request:
        """A repair carries on the sequence of its mention."""
        tokens = request.text + request.branch
        end = len(tokens)
        while request.allowed and (request.adapter, tokens[:end]) not in self._holders:
            end -= 1
        return replace(request, text=tokens[:end], branch=tokens[end:], drafts=())


def latency(setting: Setting) -> Section:
    on_engine = setting.baseline()  # is learned before an engine takes the GPU's memory
    pipeline = setting.pipeline(setting.store("conll"))
    documents, labels = setting.sample("conll2003", "test", setting.alone), pipeline.manifest.labels
    taggers = {
        "`fast`": tagger_of(pipeline, Options("fast")),
        **(cascades := default_and_thrifty(pipeline)),
        "`generate`": tagger_of(pipeline, Options("generate")),
        "AutoReg-Struct": _tagger_of_baseline(on_engine(pipeline.models.generator.engine)),
    }
    timed = race({name: one_at_a_time(t) for name, t in taggers.items()}, documents, labels, setting.repeats)
    # A gain of half a point is lost in the noise of a short run.
    many = setting.sample("conll2003", "test", setting.sentences)
    scored = race({name: taggers[name] for name in ("`fast`", *cascades)}, many, labels, repeats=1)
    gains = {name: scored[name].f1 - scored["`fast`"].f1 for name in cascades}
    baseline = timed["AutoReg-Struct"].seconds
    return Section(
        "Latency",
        f"{len(documents):,} CoNLL-2003 test sentences, one at a time, on one base model and one engine. "
        f"The F1 gained over `fast` is from {len(many):,} sentences: "
        f"{', and '.join(f'{gain:+.2f} in {name}' for name, gain in gains.items())}.",
        ["system", "mean milliseconds", "F1"],
        [[name, f"{1000 * timing.seconds:.1f}", f"{timing.f1:.2f}"] for name, timing in timed.items()],
        [
            *(
                Target(
                    f"AutoReg-Struct over {name}",
                    baseline / timed[name].seconds,
                    30,
                    counts=gain >= LEAST_GAIN,
                )
                for name, gain in gains.items()
            ),
            Target("AutoReg-Struct over `generate`", baseline / timed["`generate`"].seconds, 6),
        ],
    )


def packing(setting: Setting) -> Section:
    store, documents = setting.store("conll"), setting.sample("conll2003", "test", setting.generated)
    packed = Pipeline(LoadedModels(store, "local"))  # the one engine that packs
    unpacked = Pipeline(LoadedModels(store, Unpacked(packed.models.generator.engine)))
    pipelines = {"tree packing": packed, "a sequence for each label and mention": unpacked}
    taggers = {name: tagger_of(pipeline, Options("generate")) for name, pipeline in pipelines.items()}
    timed = race(taggers, documents, store.manifest.labels, setting.repeats)
    with_tree, without = timed.values()
    return Section(
        "Tree packing",
        f"`generate` on {len(documents):,} CoNLL-2003 test sentences.",
        ["system", "sentences a second", "F1"],
        [[name, *timing.cells()] for name, timing in timed.items()],
        [Target("packed over unpacked", with_tree.rate / without.rate, 3)],
    )


def _tagger_of_baseline(system: System) -> Tagger:
    (extract,) = system.modes.values()
    return lambda texts: [[Mention(e.start, e.end, e.label) for e in own] for own in extract(texts).entities]
