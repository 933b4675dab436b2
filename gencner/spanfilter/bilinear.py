"""The slow experts of store formats 1 and 2, which score a span from its first and last words alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from gencner.errors import StoreError
from gencner.spanfilter.spans import MIN_SCORE, Encoded, Floats, Scored, Spans, sigmoid

WIDTH = 50
SOFTMIN_TEMPERATURE = 0.1

# The harmonic mean is under twice either expert's score, so a span pruned here could not reach MIN_SCORE.
_MIN_LOGIT = float(np.log(MIN_SCORE / 2))


@dataclass(frozen=True, slots=True)
class BilinearExpert:
    """`offsets` are added to each label's log-odds."""

    weight: Floats  # [label * 2 * WIDTH, hidden]
    bias: Floats
    offsets: NDArray[np.float64]

    @classmethod
    def load(cls, weights: Path, task: str, offsets: list[float]) -> "BilinearExpert":
        """It lies in its trunk's file."""
        with safe_open(weights, framework="numpy") as file:
            names = [f"slow_experts.task-{task}.{part}" for part in ("weight", "bias")]
            found = [file.get_tensor(name).astype(np.float32) for name in names if name in file.keys()]  # noqa: SIM118
        if len(found) < len(names) or len(found[1]) != 2 * WIDTH * len(offsets):
            raise StoreError(
                f"The filter in {weights.parent} does not fit the labels of task {task!r}. "
                "Restore manifest.json from a backup."
            )
        return cls(found[0], found[1], np.array(offsets))

    def __call__(self, encoded: Encoded) -> Scored:
        ends = (np.flatnonzero(np.isinf(encoded.links)) + 1).tolist()
        found = [self._sentence(encoded, start, end) for start, end in zip([0, *ends], ends, strict=False)]
        labels, firsts, lasts, logits = map(np.concatenate, zip(*found, strict=True))
        kept = sigmoid(logits) >= MIN_SCORE
        scores = sigmoid(logits + self.offsets[labels])
        return Scored(labels[kept], Spans(firsts[kept], lasts[kept]), scores[kept])

    def _sentence(self, encoded: Encoded, start: int, end: int) -> tuple[np.ndarray, ...]:
        """Both experts' harmonic mean. One word has no link, so it keeps its slow score."""
        vectors = (encoded.states[start:end] @ self.weight.T + self.bias) * np.float32(WIDTH**-0.25)
        starts, ends = vectors.reshape(end - start, -1, 2, WIDTH).transpose(2, 1, 0, 3)
        fast_grid, slow_grid = fast_logits(encoded.links[start : end - 1]), starts @ ends.transpose(0, 2, 1)
        labels, firsts, lasts = np.nonzero(np.triu(fast_grid > _MIN_LOGIT) & (slow_grid > _MIN_LOGIT))
        fast, slow = fast_grid[firsts, lasts], slow_grid[labels, firsts, lasts]
        harmonic = np.log(2) - np.logaddexp(-fast, -slow)
        return labels, start + firsts, start + lasts, np.where(firsts == lasts, slow, harmonic)


def fast_logits(links: Floats) -> NDArray[np.float64]:
    """[first word, last word]: the softmin of a span's links, and infinity where it has none."""
    words = len(links) + 1
    inside = np.arange(words)[:, None] < np.arange(words)
    weakness = np.where(inside, np.append(0.0, -links / SOFTMIN_TEMPERATURE), -np.inf)
    pooled: NDArray[np.float64] = np.logaddexp.accumulate(weakness, axis=1)
    return -SOFTMIN_TEMPERATURE * pooled
