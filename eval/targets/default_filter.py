"""The filter that `learn` makes without --quick. The LoRA changes no filter, so it is left out."""

from pathlib import Path

from eval.targets.corpora import Labelled
from gencner.learning import fitting
from gencner.learning.add_task import add_task
from gencner.learning.filter_training import FilterTraining
from gencner.learning.folds import folds_of
from gencner.learning.gates import OPEN_GATES
from gencner.learning.models import foundation
from gencner.learning.presets import DEFAULT_PRESET, preset_named
from gencner.learning.task_data import TaskData
from gencner.learning.work_dir import WorkDir
from gencner.store.manifest import Calibration, Task
from gencner.store.store import Store
from gencner.system.progress import Progress


def learn_filter(root: Path, task: Labelled) -> None:
    data, (trunk, staged) = TaskData("task", tuple(task.labels), task.train), foundation()
    store = Store(root, Store.open_or_create(root).manifest, staged)
    with WorkDir.open(root, data.task, data.train, data.seed, Progress(shown=False)) as work:
        trained = FilterTraining(store, trunk, data, preset_named(DEFAULT_PRESET).filter, work)(
            folds_of(data)
        )
        calibration = Calibration.never_asking(*fitting.fit_filter(fitting.DevSet.joined(trained.held_out)))
        learned = Task(name=data.task, labels=data.labels, filter=trained.filter, calibration=calibration)
        add_task(root, learned, staged | work.staged, None, OPEN_GATES)
