"""What two-step decoding and tree packing gain, on one adapter with four labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from eval.speed.peers import LEAST_GAIN
from eval.speed.report import Section, Target
from eval.speed.setting import CONLL_LABELS, Setting
from eval.speed.timing import Tagger, one_at_a_time, race, tagger_of
from gencner.corpus.documents import Mention
from gencner.engines.interface import Complete, Completion, Engine, Request
from gencner.entities import MODES
from gencner.evaluation.methods.metered import RelayEngine
from gencner.evaluation.methods.tuned import TunedMethod
from gencner.evaluation.results import digest
from gencner.evaluation.spec import TunedLlm
from gencner.pipeline import Options, Pipeline
from gencner.runtime import Runtime

SEQUENCES_AT_ONCE = 128


class Unpacked(RelayEngine):
    """Each count and each mention is a sequence of its own, and the sequences are still batched."""

    def relay(self, complete: Complete, requests: Sequence[Request]) -> list[Completion]:
        apart = [
            replace(request, text=request.text + request.branch, branch=(), drafts=()) for request in requests
        ]
        completions = []
        for at in range(0, len(apart), SEQUENCES_AT_ONCE):
            with self.engine.session() as complete_anew:
                completions += complete_anew(apart[at : at + SEQUENCES_AT_ONCE])
        return completions


def latency(setting: Setting) -> Section:
    pipeline, documents = (
        setting.pipeline(setting.store("conll")),
        setting.sample("conll2003", "test", setting.alone),
    )
    taggers = {f"`{mode}`": tagger_of(pipeline, Options(mode)) for mode in MODES}
    taggers["AutoReg-Struct"] = _autoregressive(setting, pipeline.runtime.generator.engine)
    timed = race(
        {name: one_at_a_time(t) for name, t in taggers.items()}, documents, CONLL_LABELS, setting.repeats
    )
    baseline, gain = timed["AutoReg-Struct"].seconds, timed["`cascade`"].f1 - timed["`fast`"].f1
    return Section(
        "Latency",
        f"{len(documents):,} CoNLL-2003 test sentences, one at a time, on one base model and one engine.",
        ["system", "mean milliseconds", "F1"],
        [[name, f"{1000 * timing.seconds:.1f}", f"{timing.f1:.2f}"] for name, timing in timed.items()],
        [
            Target(
                "AutoReg-Struct over `cascade`",
                baseline / timed["`cascade`"].seconds,
                20,
                counts=gain >= LEAST_GAIN,
            ),
            Target("AutoReg-Struct over `generate`", baseline / timed["`generate`"].seconds, 3),
        ],
    )


def packing(setting: Setting) -> Section:
    store, documents = setting.store("conll"), setting.sample("conll2003", "test", setting.generated)
    packed = setting.pipeline(store)
    unpacked = Pipeline(Runtime(store, Unpacked(packed.runtime.generator.engine)))
    pipelines = {"tree packing": packed, "a sequence for each label and mention": unpacked}
    taggers = {name: tagger_of(pipeline, Options("generate")) for name, pipeline in pipelines.items()}
    timed = race(taggers, documents, CONLL_LABELS, setting.repeats)
    with_tree, without = timed.values()
    return Section(
        "Tree packing",
        f"`generate` on {len(documents):,} CoNLL-2003 test sentences.",
        ["system", "sentences a second", "F1"],
        [[name, *timing.cells()] for name, timing in timed.items()],
        [Target("packed over unpacked", with_tree.rate / without.rate, 3)],
    )


def _autoregressive(setting: Setting, engine: Engine) -> Tagger:
    bench, lessons = setting.bench, [setting.conll_lesson()]
    method = TunedMethod(TunedLlm(kind="autoreg-struct", base_model=setting.base_model), bench)
    name = f"autoreg-{digest(method.settings(), lessons)}"
    bench.workspace.ensure(name, partial(method.learn, lessons, None))
    (extract,) = method.load_on(engine, lessons, bench.workspace.root / name).modes.values()
    return lambda texts: [[Mention(e.start, e.end, e.label) for e in own] for own in extract(texts).entities]
