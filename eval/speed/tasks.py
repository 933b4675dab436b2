"""What each further task costs."""

from eval.speed.peers import LEAST_GAIN
from eval.speed.report import Section, Target
from eval.speed.setting import Setting, first_tasks
from eval.speed.timing import one_at_a_time, race, tagger_of
from gencner.entities import MODES
from gencner.pipeline import Options

TASK_COUNTS = (1, 4, 8)


def tasks(setting: Setting) -> Section:
    store, documents = setting.store("fewnerd"), setting.sample("fewnerd-16k", "test", setting.generated)
    rows, timed = [], {}
    for count in TASK_COUNTS:
        pipeline = setting.pipeline(first_tasks(store, count))
        taggers = {str(mode): tagger_of(pipeline, Options(mode)) for mode in MODES}
        timed[count] = race(taggers, documents, pipeline.manifest.labels, setting.repeats)
        alone = race({m: one_at_a_time(t) for m, t in taggers.items()}, documents[: setting.alone], (), 1)
        rows += [
            [f"`{m}`", str(count), *timed[count][m].cells(), f"{1000 * alone[m].seconds:.1f}"] for m in MODES
        ]
    one, eight = timed[1], timed[8]
    return Section(
        "More tasks",
        f"{len(documents):,} fewnerd-16k test sentences, with the first tasks of a store that has one "
        "for each coarse type. `fast` runs no adapter, and `generate` no filter.",
        ["mode", "tasks", "sentences a second", "F1", "milliseconds, alone"],
        rows,
        [
            Target(
                "`cascade` over `generate`, 8 tasks",
                eight["cascade"].rate / eight["generate"].rate,
                8,
                counts=eight["cascade"].f1 - eight["fast"].f1 >= LEAST_GAIN,
            ),
            Target(
                "`fast` time, 8 tasks over 1", eight["fast"].seconds / one["fast"].seconds, 1.3, at_most=True
            ),
        ],
    )
