import pickle

from gencner.batch.inputs import Inputs
from gencner.batch.worker import Worker
from gencner.extraction.options import Options
from gencner.store.store import Store


def test_a_worker_can_be_sent_to_another_process(tiny_store):
    sent = pickle.loads(pickle.dumps(Worker(Store.open(tiny_store), Options("fast"))))
    (record,) = sent(list(Inputs((), "Ravi flew to Oslo.")))
    assert [entity.text for entity in record.entities] == ["Ravi", "Oslo"]
