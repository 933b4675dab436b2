"""What a task's LoRA learns from, and what it is measured on."""

from unittest import mock

import pytest

from gencner.learning import adapter_training, drafts
from gencner.learning.presets import PRESETS
from gencner.store.store import Store
from support import toy

RECORDS = [toy.record(f"Take [aspirin](drug) {number}") for number in range(50)]


@pytest.fixture
def watched(learn_tiny, tmp_path):
    """Learns a task. Gives the sentences of each run of training, and those that the generator was asked."""

    def learn(**options):
        with (
            mock.patch.object(adapter_training, "learn_task", wraps=adapter_training.learn_task) as train,
            mock.patch.object(drafts, "_ask", wraps=drafts._ask) as ask,
        ):
            learn_tiny("drugs", tmp_path / "store", steps=10, **options)
        runs = [{int(example.words[-1]) for example in call.args[3]} for call in train.call_args_list]
        store, pairs, *_ = ask.call_args.args
        measured = store.staged[store.manifest.task("drugs").adapter.path]
        assert [call.args[-1] for call in train.call_args_list] == [None, measured][: len(runs)]
        is_kept = (
            store.manifest.task("drugs").adapter == Store.open(store.root).manifest.task("drugs").adapter
        )
        return runs, {int(pair.window.words[-1].form) for pair in pairs}, is_kept

    return learn


def test_it_is_measured_on_the_held_out_part_and_then_learns_from_it(watched, tmp_path):
    (first, second), asked, is_kept = watched(train=RECORDS)
    assert asked == second == set(range(50)) - first and not is_kept
    assert len(list(tmp_path.glob("store/tasks/*"))) == 1


def test_it_never_learns_from_a_dev_file(watched):
    assert watched(train=RECORDS[:30], dev=RECORDS[30:]) == ([set(range(30))], set(range(30, 50)), True)


def test_a_small_held_out_part_is_not_worth_a_second_run(watched, monkeypatch):
    monkeypatch.setattr("gencner.learning.folds.FOLDS", 10)
    (only,), asked, is_kept = watched(train=RECORDS)
    assert len(only) == 45 and not only & asked and is_kept


@pytest.mark.parametrize(("sentences", "haste"), [(20, 2), (200, 2), (600, 4 / 3), (3200, 1), (50_000, 1)])
def test_from_the_general_adapter_a_small_file_takes_larger_steps(sentences, haste):
    plain, warm = (preset.generator for preset in (PRESETS["cpu"], PRESETS["cpu"].from_general_adapter()))
    assert warm.for_file(sentences).rate == pytest.approx(haste * warm.rate)
    assert plain.for_file(sentences) == plain
