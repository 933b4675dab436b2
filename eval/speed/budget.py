"""F1 against speed, across --budget."""

from matplotlib.figure import Figure

from eval.speed.report import Section
from eval.speed.setting import Setting
from eval.speed.timing import race, tagger_of
from gencner.extraction.options import Options

BUDGETS = (0.0, 0.05, 0.1, 0.2, 1.0)
PLOT = "budget.png"


def budget(setting: Setting) -> Section:
    pipeline = setting.pipeline(setting.store("conll"))
    documents = setting.sample("conll2003", "test", setting.sentences)
    taggers = {f"{share:g}": tagger_of(pipeline, Options(budget=share)) for share in BUDGETS}
    timed = race(taggers, documents, pipeline.manifest.labels, repeats=1)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="sentences a second", ylabel="F1", xscale="log", title="cascade, by --budget"
    )
    axes.margins(0.1)
    axes.plot([timing.rate for timing in timed.values()], [timing.f1 for timing in timed.values()], "o-")
    for name, timing in timed.items():
        axes.annotate(name, (timing.rate, timing.f1), xytext=(4, 4), textcoords="offset points")
    figure.savefig(setting.output / PLOT, metadata={"Software": None})
    return Section(
        "The budget",
        f"{len(documents):,} CoNLL-2003 test sentences, once each.\n\n![F1 against speed]({PLOT})",
        ["`--budget`", "sentences a second", "F1"],
        [[name, *timing.cells()] for name, timing in timed.items()],
    )
