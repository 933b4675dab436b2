"""Refusing to test a model on the text that it has learned from."""

from gencner.errors import InputError
from gencner.evaluation.corpora import DataFolder
from gencner.evaluation.spec import Spec
from gencner.text.copies import KnownTexts

# Benchmarks repeat a few short sentences across their files. This many are a copy.
MAX_SEEN_SHARE = 0.8


def require_unseen_test(spec: Spec, data: DataFolder) -> None:
    """Texts are compared, so a copy is found under any name, and in any format and order.

    They are compared both ways, since the test file may be the whole from which the others were split.
    """
    for files in [] if spec.allow_seen_test else spec.files:
        texts = {
            f"the {role} file {name}": {document.text for document in data.read(name, files.map).documents}
            for role, name in (("test", files.test), ("training", files.train), ("dev", files.dev))
            if name
        }
        test, *learned = texts
        for part, whole in [*((test, other) for other in learned), *((other, test) for other in learned)]:
            known = KnownTexts(texts[whole])
            if (seen := sum(text in known for text in texts[part])) > MAX_SEEN_SHARE * len(texts[part]):
                raise InputError(
                    f"Of the {len(texts[part]):,} different texts in {part}, {seen:,} are in {whole}, so "
                    "the figures would be too high. Name a test file of other texts. To tune settings on "
                    "these, put allow_seen_test = true at the top of the spec."
                )
