"""The fast expert on its own: does it hold back the mentions of tasks that it has yet to learn?"""

from collections import defaultdict

import torch

from gencner.corpus.examples import to_examples
from gencner.evaluation.curriculum import Curriculum
from gencner.evaluation.methods.fse import FseNetwork, fast_logits
from gencner.evaluation.results import SpanGroup

PASSING_SCORE = 1 / 3  # under it, no slow score can lift the harmonic mean to 0.5
MAX_PLAIN_WORDS = 10
BATCH_SENTENCES = 64
GROUPS = ("current", "earlier", "later", "plain")


@torch.inference_mode()
def probe(network: FseNetwork, curriculum: Curriculum, number: int) -> dict[str, SpanGroup]:
    """Its scores on the test set after step `number`. A single word has no link, and so no score."""
    group_of = {
        label: "current" if at == number else "earlier" if at < number else "later"
        for at, step in enumerate(curriculum.steps, start=1)
        for label in step.labels
    }
    examples = sorted(to_examples(curriculum.test), key=lambda example: len(example.words))
    scores: dict[str, list[float]] = defaultdict(list)
    for at in range(0, len(examples), BATCH_SENTENCES):
        batch = examples[at : at + BATCH_SENTENCES]
        links = network(*network.inputs(network.encode([example.words for example in batch]))).links
        for example, grid in zip(batch, fast_logits(links).sigmoid().cpu(), strict=True):
            grid = grid[: len(example.words), : len(example.words)]
            is_plain = torch.ones_like(grid, dtype=torch.bool).triu(1).tril(MAX_PLAIN_WORDS - 1)
            for first, end, label in example.spans:
                is_plain[first, end - 1] = False
                if end - first > 1 and label in group_of:
                    scores[group_of[label]].append(float(grid[first, end - 1]))
            scores["plain"] += grid[is_plain].tolist()
    return {group: _summary(scores[group]) for group in GROUPS if scores[group]}


def _summary(scores: list[float]) -> SpanGroup:
    passed = 100 * sum(score > PASSING_SCORE for score in scores) / len(scores)
    return SpanGroup(spans=len(scores), mean=round(sum(scores) / len(scores), 4), passed=round(passed, 2))
