"""What each further task costs."""

from eval.speed.peers import LEAST_GAIN
from eval.speed.report import Section, Target
from eval.speed.setting import Setting, first_tasks
from eval.speed.timing import one_at_a_time, race, tagger_of
from gencner.entities import MODES
from gencner.extraction.options import Options

TASK_COUNTS = (1, 4, 8)
FAST_REPEATS = 3


def tasks(setting: Setting) -> Section:
    store, documents = setting.store("fewnerd"), setting.sample("fewnerd-16k", "test", setting.generated)
    setting.pipeline(store).warm(Options("generate"))  # vLLM takes its LoRA slots from the first store
    rows, timed = [], {}
    for count in TASK_COUNTS:
        pipeline = setting.pipeline(first_tasks(store, count))
        taggers = {str(mode): tagger_of(pipeline, Options(mode)) for mode in MODES}
        timed[count] = race(taggers, documents, pipeline.manifest.labels, setting.repeats)
        alone = race({m: one_at_a_time(t) for m, t in taggers.items()}, documents[: setting.alone], (), 1)
        rows += [
            [f"`{m}`", str(count), *timed[count][m].cells(), f"{1000 * alone[m].seconds:.1f}"] for m in MODES
        ]
    # A gain of half a point, or a tenth more time for `fast`, is lost in the noise of a short run.
    many = setting.sample("fewnerd-16k", "test", setting.sentences)
    one, eight = (setting.pipeline(first_tasks(store, count)) for count in (1, 8))
    filters = {"one": tagger_of(one, Options("fast")), "eight": tagger_of(eight, Options("fast"))}
    fast = race(filters, many, eight.manifest.labels, max(FAST_REPEATS, setting.repeats))
    (cascade,) = race({"": tagger_of(eight, Options("cascade"))}, many, eight.manifest.labels, 1).values()
    return Section(
        "More tasks",
        f"{len(documents):,} fewnerd-16k test sentences, with the first tasks of a store that has one "
        f"for each coarse type. `fast` runs no adapter. The first "
        f"{min(setting.alone, len(documents)):,} are also timed one at a time. On {len(many):,} "
        f"sentences, which also time the second target, eight tasks score {cascade.f1:.2f} in `cascade` "
        f"and {fast['eight'].f1:.2f} in `fast`.",
        ["mode", "tasks", "sentences a second", "F1", "milliseconds, alone"],
        rows,
        [
            Target(
                "`cascade` over `generate`, 8 tasks",
                timed[8]["cascade"].rate / timed[8]["generate"].rate,
                8,
                counts=cascade.f1 - fast["eight"].f1 >= LEAST_GAIN,
            ),
            Target(
                "`fast` time, 8 tasks over 1", fast["eight"].seconds / fast["one"].seconds, 1.3, at_most=True
            ),
        ],
    )


def quick_tasks(setting: Setting) -> Section:
    store, documents = setting.store("quick"), setting.sample("fewnerd-16k", "test", setting.sentences)
    taggers = {
        str(count): tagger_of(setting.pipeline(first_tasks(store, count)), Options("fast"))
        for count in (1, len(store.manifest.tasks))
    }
    timed = race(taggers, documents, (), max(FAST_REPEATS, setting.repeats))
    return Section(
        "Many tasks on one trunk",
        f"`fast` on {len(documents):,} fewnerd-16k test sentences. Each task has one of the corpus's "
        "commonest fine types, and is learned with `--quick --same-domain`.",
        ["tasks", "sentences a second", "time, over one task's"],
        [[count, f"{t.rate:.1f}", f"{t.seconds / timed['1'].seconds:.2f}"] for count, t in timed.items()],
    )
