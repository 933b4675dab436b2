import io

from rich.console import Console

from gencner.system.progress import Pace, showing


def test_the_pace_leaves_out_loading_and_earlier_runs():
    pace = Pace("documents")
    assert pace.status(600, 2000, None, now=60.0) == "600 of 2,000 documents"
    assert pace.status(700, 2000, None, now=70.0) == "700 of 2,000 documents, 10.0 a second, 0:02:10 left"
    assert pace.status(800, None, None, now=80.0) == "800 documents, 10.0 a second"


def test_a_log_has_the_first_and_the_last_step_of_a_stage(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 1.0)
    log = io.StringIO()
    with showing(Pace(), Console(file=log), name="Training") as on_step:
        for done in (7, 8, 9):
            on_step(done, 9, 0.5)
    assert log.getvalue() == "Training: 7/9, loss 0.500\nTraining: 9/9, loss 0.500\n"
