"""Make the starter store on a pre-trained foundation.

python -m eval.foundation.starter DATA PRETRAINED OUTPUT, where PRETRAINED is the output of `pretrain`.
Its tasks have only their filters, until `starter_adapter` gives them a LoRA.
"""

import random
from pathlib import Path

from eval.foundation.corpora import CORPORA, STARTER_LABELS, few_nerd
from eval.foundation.office import Office
from eval.foundation.saving import FOUNDATION
from eval.scripts import run_script
from gencner.corpus.documents import Document
from gencner.corpus.examples import keep_labels
from gencner.learning.add_task import add_task
from gencner.learning.drafts import trained_task
from gencner.learning.gates import Gates
from gencner.learning.models import settle_models
from gencner.learning.presets import preset_named
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.store.manifest import TrunkRef
from gencner.store.store import Store
from gencner.system.progress import Progress

# How many documents of each corpus the experts learn from. Each labels all three types.
TRAIN = {"fewnerd-66": 5000, "wikigold": 1500, "uner-pud": 900, "uner-web": 1400, "tweets": 3000}
DEV = {"uner-pud": 100, "uner-web": 200, "tweets": 400}
FEW_NERD_DEV = 400
OFFICE_ROUNDS = 4
EPOCHS = 2


def main(data: Path, pretrained: Path, output: Path, share: float = 1.0) -> None:
    """`share` scales the text, for a trial."""
    generator = random.Random(0)

    def some(documents: list[Document], count: int) -> list[Document]:
        return generator.sample(documents, min(len(documents), round(share * count)))

    wikipedia = CORPORA["fewnerd-66"].read(data)
    train = [document for name, count in TRAIN.items() for document in some(CORPORA[name].read(data), count)]
    train += Office(wikipedia, seed=1).documents(round(share * OFFICE_ROUNDS))
    dev = [
        document for name, count in DEV.items() for document in some(CORPORA[name].read(data, "dev"), count)
    ]
    dev += some(few_nerd(data, "dev"), FEW_NERD_DEV)
    store = Store.open_or_create(output)
    models = settle_models(store).model_copy(update={"general": None})
    preset = preset_named(models.preset).with_epochs(filter=EPOCHS, generator=None)
    for label in (label for label in STARTER_LABELS if label not in store.manifest.labels):
        # The three are to be found in any text, so they need no background, and they all read one trunk.
        own = TaskData(
            label,
            (label,),
            keep_labels(train, [label]),
            keep_labels(dev, [label]),
            same_domain=True,
            quick=True,
        )
        with WorkDir.open(output, label, own.documents, own.seed, Progress(shown=True)) as work:
            trunk = TrunkRef(encoder=models.encoder, weights=work.stage(pretrained / FOUNDATION, "trunks/"))
            task = trained_task(own, trunk, models, preset, work)
            print(add_task(output, task, work.staged, models, Gates(), own))
    Store.open(output).prune()


if __name__ == "__main__":
    run_script(main)
