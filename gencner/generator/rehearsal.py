"""Text written by the base model, on which the filter rehearses its earlier labels.

Distilling on a new task's text alone protects little when that text is from another domain.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from gencner.system.bundled import PROMPTS
from gencner.text.windows import split_windows

PASSAGE_TOKENS = 64
PASSAGES_AT_ONCE = 128


def write_sentences(
    model: Any, tokenizer: Any, labels: Sequence[str], passages: int, seed: int
) -> list[tuple[str, ...]]:
    """Sample continuations of the openings in prompts/rehearsal.txt, some of which name the labels."""
    lines = (PROMPTS / "rehearsal.txt").read_text(encoding="utf-8").splitlines()
    openings = [
        lines[n % len(lines)].format(label=labels[n // len(lines) % len(labels)]) for n in range(passages)
    ]
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    sampling = GenerationConfig(
        do_sample=True,
        temperature=0.9,
        top_k=200,
        max_new_tokens=PASSAGE_TOKENS,
        pad_token_id=tokenizer.pad_token_id,
    )
    torch.manual_seed(seed)
    texts = []
    for at in range(0, passages, PASSAGES_AT_ONCE):
        batch = tokenizer(
            openings[at : at + PASSAGES_AT_ONCE], padding=True, padding_side="left", return_tensors="pt"
        )
        written = model.generate(
            batch["input_ids"].to(model.device),
            attention_mask=batch["attention_mask"].to(model.device),
            generation_config=sampling,
        )
        texts += tokenizer.batch_decode(written, skip_special_tokens=True)
    return [window.forms for text in texts for window in split_windows(text)]
