"""Refusing to test a model on the text that it has learned from."""

from gencner.errors import InputError
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.spec import Spec

# Benchmarks repeat a few short sentences across their files. This many are a copy.
MAX_SEEN_SHARE = 0.8


def require_unseen_test(spec: Spec, data: DataFolder) -> None:
    """Texts are compared, so a copy is found under any name, in any format and order, and a part of one."""

    def texts(name: str, label_map: str | None) -> set[str]:
        return {" ".join(document.text.split()) for document in data.read(name, label_map).documents}

    for files in [] if spec.allow_seen_test else spec.files:
        tested = texts(files.test, files.map)
        for role, name in (("training", files.train), ("dev", files.dev)):
            if name and (seen := len(tested & texts(name, files.map))) > MAX_SEEN_SHARE * len(tested):
                raise InputError(
                    f"Of the {len(tested):,} different texts in the test file {files.test}, {seen:,} are in "
                    f"the {role} file {name}, so the figures would be too high. Name a test file of other "
                    "texts. To tune settings on these, put allow_seen_test = true at the top of the spec."
                )
