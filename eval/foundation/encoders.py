"""Compare encoders for a foundation: a short pre-training of each, then few-shot F1 on dev against speed.

python -m eval.foundation.encoders DATA WORK ENCODER...
"""

import time
from pathlib import Path

from eval.foundation import pretrain
from eval.foundation.saving import FOUNDATION
from eval.scripts import run_script
from eval.targets.corpora import DOMAINS, Corpora
from gencner.corpus.examples import keep_labels, to_examples
from gencner.learning.drafts import trained_task
from gencner.learning.models import settle_models
from gencner.learning.presets import preset_named
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.spanfilter.loading import load_trunk
from gencner.store.manifest import TrunkRef
from gencner.store.store import Store
from gencner.system.progress import Progress
from gencner.text.passages import split_passages

SCORED_SENTENCES = 300


def main(data: Path, work: Path, encoders: list[str], share: float = 0.03) -> None:
    tasks = {domain: Corpora(data, "dev").crossner(domain) for domain in DOMAINS}
    for encoder in encoders:
        folder = work / encoder.replace("/", "-")
        if not (folder / FOUNDATION).exists():
            pretrain.main(data, folder, encoder, share)
        store = Store.open_or_create(folder / "store")
        models, figures = settle_models(store, encoder=encoder), []
        for domain, task in tasks.items():
            scored = keep_labels(task.scored[:SCORED_SENTENCES], task.labels)
            own = TaskData(domain, tuple(task.labels), task.train, scored, same_domain=True, quick=True)
            with WorkDir.open(store.root, domain, encoder, own.seed, Progress(shown=False)) as made:
                trunk = TrunkRef(encoder=models.encoder, weights=made.stage(folder / FOUNDATION, "trunks/"))
                learned = trained_task(own, trunk, models, preset_named(models.preset), made)
            figures.append(f"{domain} {learned.measured.f1['fast']:.1f}")
        read = load_trunk(Store(store.root, store.manifest, made.staged), trunk)
        passages, started = [each.words for each in to_examples(scored, split_passages)], time.process_time()
        words = sum(len(encoded.links) for _, encoded in read(passages))
        print(
            encoder, *figures, f"{words / (time.process_time() - started):.0f} words a CPU second", sep=", "
        )


if __name__ == "__main__":
    run_script(main)
