"""What a label's name may be."""

import unicodedata

MAX_LABEL_CHARS = 64


def normal_label(label: str) -> str:
    """The one spelling of a name: an accent may be typed as a part of its letter, or after it."""
    return unicodedata.normalize("NFC", label)


def label_fault(label: str) -> str | None:
    """Why no task can have this label, as a sentence that names it. None if the label is valid."""
    if not label.strip():
        fault = "is empty"
    elif len(label) > MAX_LABEL_CHARS:
        fault = f"is longer than {MAX_LABEL_CHARS} characters"
    elif not label.isprintable():
        fault = "holds an invisible character"
    elif label != label.strip():
        fault = "starts or ends with a space"
    elif "," in label:
        fault = "holds a comma, which separates the labels in a list"
    else:
        return None
    return f"The label {label[:100]!r} {fault}."
