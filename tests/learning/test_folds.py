import pytest

from gencner.corpus.documents import Document, Mention
from gencner.errors import InputError
from gencner.learning.folds import folds_of
from gencner.learning.task_data import TaskData


def document(number, mentions=1, label="x", group=None):
    return Document(str(number), tuple(Mention(at, at + 1, label) for at in range(mentions)), group=group)


def held_out(documents, seed=0):
    folds = folds_of(TaskData("task", ("x",), documents, seed=seed))
    assert all(sorted([*fold.train, *fold.held_out]) == list(range(len(documents))) for fold in folds)
    return [list(fold.held_out) for fold in folds]


def test_each_document_of_a_small_file_is_held_out_once_with_its_group():
    parts = held_out([document(number, number % 2, group=number // 2) for number in range(40)])
    assert len(parts) == 4
    assert sorted(at for part in parts for at in part) == list(range(40))
    assert all(at ^ 1 in part for part in parts for at in part)


def test_a_large_file_is_held_out_only_in_part():
    assert [len(part) for part in held_out([document(number, 10) for number in range(1500)])] == [75, 75]


@pytest.mark.parametrize("seed", range(4))
def test_most_of_the_mentions_and_all_of_a_label_are_never_held_out(seed):
    documents = [document(0, 1500), document(1, label="rare"), *map(document, range(2, 5))]
    assert sorted(at for part in held_out(documents, seed) for at in part) == [2, 3, 4]


def test_one_labelled_document_is_too_few():
    with pytest.raises(InputError, match="too few documents"):
        held_out([document(0), document(1, 0)])
