from gencner.system.cache import KEPT_ENTRIES, derived


def make(folder):
    (folder / "result").write_text("made")


def test_an_entry_is_not_evicted_while_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("GENCNER_CACHE", str(tmp_path))
    with derived("oldest", make) as oldest:
        for number in range(2 * KEPT_ENTRIES):
            with derived(str(number), make):
                pass
        assert (oldest / "result").read_text() == "made"
    with derived("newest", make):
        assert not oldest.exists()
