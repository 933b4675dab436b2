"""SPT: a BIO tagger with pooled attention distillation, confident pseudo-labels and Fisher-guided fusion."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import cross_entropy

from gencner.corpus.examples import Example, to_examples
from gencner.evaluation.methods.baseline import WEIGHTS, Loss
from gencner.evaluation.methods.bio import IGNORED, OUTSIDE
from gencner.evaluation.methods.interface import Bench
from gencner.evaluation.methods.spt_terms import fisher_information, fuse, pooled_attention_loss
from gencner.evaluation.methods.tagger import Tagger
from gencner.evaluation.methods.tagging import TaggingMethod, logit_distillation
from gencner.evaluation.spec import Spt
from gencner.learning.task_data import TaskData
from gencner.training import mixed_precision

FISHER = "fisher.safetensors"
FISHER_BATCHES = 16
DISTILLATION_WEIGHT = 2.0
MIN_THRESHOLD = 0.001


class SptLoss:
    """The loss of one task. The pseudo-labels' thresholds are fitted first, in a pass over `batches`."""

    def __init__(
        self, network: Tagger, teacher: Tagger | None, batches: Sequence[list[Example]], settings: Spt
    ) -> None:
        self._network, self.teacher, self._settings = network, teacher, settings
        self._thresholds = None
        if teacher and settings.ablation != "no-pseudo-labels":
            with torch.no_grad(), mixed_precision():
                outside = [
                    teacher([example.words for example in batch])[0][network.tags(batch) == OUTSIDE]
                    for batch in batches
                ]
            self._thresholds = median_thresholds(torch.cat(outside))

    def __call__(self, batch: list[Example]) -> Tensor:
        classification, drift = self.terms(batch)
        return classification + DISTILLATION_WEIGHT * drift

    def terms(self, batch: list[Example]) -> tuple[Tensor, Tensor | float]:
        sentences, gold = [example.words for example in batch], self._network.tags(batch)
        logits, attention = self._network(sentences, attention=True)
        if not self.teacher:
            return _mean_entropy(logits, gold), 0.0
        with torch.no_grad():
            remembered, old_attention = self.teacher(sentences, attention=True)
        tags = gold if self._thresholds is None else pseudo_labelled(gold, remembered, self._thresholds)
        drift = (
            0.0
            if self._settings.ablation == "no-attention"
            else pooled_attention_loss(attention, old_attention)
        )
        if not self._settings.cpfd:
            return _mean_entropy(logits, tags), drift
        # The teacher is least sure of names. Only this term says that those it ignores are not the new label.
        drift = drift + logit_distillation(logits, remembered, gold)
        old = len(self.teacher.labels)
        scale = math.sqrt(old / (len(self._network.labels) - old))
        return _mean_entropy(logits, tags, word_weights(gold, tags)), scale * drift


class SptMethod(TaggingMethod):
    def __init__(self, settings: Spt, bench: Bench) -> None:
        super().__init__(settings, bench)
        self._spt = settings

    def identity(self, *, is_first: bool) -> object:
        return ["spt", super().identity(is_first=is_first)]

    def new_network(self, seed: int) -> Tagger:
        network = super().new_network(seed)
        network.encoder.set_attn_implementation("eager")  # the others do not give out their attention
        return network

    def loss(self, network: Tagger, teacher: Tagger | None, examples: Sequence[Example]) -> SptLoss:
        return SptLoss(network, teacher, self.batches(network, examples, epochs=1, seed=0), self._spt)

    def conclude(
        self, network: Tagger, loss: Loss, data: TaskData, previous: Path | None, folder: Path
    ) -> dict[str, float]:
        """Fuse with the previous model, then note which weights matter to this one, for the next fusion."""
        assert isinstance(loss, SptLoss)
        weights = network.learned_weights()
        if previous and loss.teacher and self._spt.ablation != "no-fusion":
            old = len(loss.teacher.labels)
            alpha, gamma = fusion_schedule(old, len(network.labels) - old)
            fuse(
                weights,
                load_file(previous / WEIGHTS),
                load_file(previous / FISHER),
                alpha if self._spt.alpha is None else self._spt.alpha,
                gamma if self._spt.gamma is None else self._spt.gamma,
            )
        fitted = super().conclude(network, loss, data, previous, folder)
        batches = self.batches(network, to_examples(data.train), epochs=1, seed=0)[:FISHER_BATCHES]
        terms = map(mixed_precision()(loss.terms), batches)
        save_file(fisher_information(weights, (entropy for entropy, _ in terms)), folder / FISHER)
        return fitted


def _mean_entropy(logits: Tensor, tags: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    entropies = cross_entropy(logits.transpose(1, 2), tags, reduction="none")
    return (weights * entropies).sum() / (tags != IGNORED).sum().clamp(min=1)


def uncertainty(logits: Tensor) -> Tensor:
    """The entropy over C tags, divided by C ln C."""
    tags = logits.shape[-1]
    entropy: Tensor = torch.special.entr(logits.softmax(dim=-1)).sum(dim=-1)
    return entropy / (tags * math.log(tags))


def median_thresholds(logits: Tensor) -> Tensor:
    """For each old tag, the median uncertainty of the words [word, tag] that the teacher gives it to."""
    doubts, guesses = uncertainty(logits), logits.argmax(dim=-1)
    medians = torch.stack([doubts[guesses == tag].median() for tag in range(logits.shape[-1])])
    return medians.nan_to_num(0.0).clamp(min=MIN_THRESHOLD)


def pseudo_labelled(tags: Tensor, teacher_logits: Tensor, thresholds: Tensor) -> Tensor:
    """An O takes the teacher's tag where the teacher is sure, and is left out of the loss elsewhere."""
    guesses = teacher_logits.argmax(dim=-1)
    trusted = torch.where(uncertainty(teacher_logits) < thresholds[guesses], guesses, IGNORED)
    return torch.where(tags == OUTSIDE, trusted, tags)


def word_weights(gold: Tensor, targets: Tensor) -> Tensor:
    """CPFD's weight for each [sentence, word], from its tag before and after pseudo-labelling.

    A sentence counts by the share of its O words that the teacher is sure of. Its old mentions count more
    as they outnumber its new ones.
    """

    def count(words: Tensor) -> Tensor:
        return words.sum(dim=1, keepdim=True)

    outside = gold == OUTSIDE
    trusted, old = outside & (targets != IGNORED), outside & (targets > OUTSIDE)
    sureness = (count(trusted) / count(outside)).nan_to_num(1.0)
    balance = 0.5 + (count(old) / count(gold > OUTSIDE).clamp(min=1)).sigmoid()
    return sureness * balance.where(old, 1.0)


def fusion_schedule(old_labels: int, new_labels: int) -> tuple[float, float]:
    """Alpha and gamma. SPT's own schedules were not to be had, so these are an assumption."""
    classes = old_labels + new_labels + 1
    return 1 - math.sqrt(new_labels / classes), 1 / (1 + math.exp((new_labels - old_labels - 1) / classes))
