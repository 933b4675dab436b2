"""The tagging baselines: one softmax over the BIO tags so far, fine-tuned plainly or as ExtendNER."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div

from gencner.corpus.examples import Example
from gencner.evaluation.methods.baseline import Baseline, Loss
from gencner.evaluation.methods.bio import OUTSIDE, gold_tags, read_spans, viterbi
from gencner.evaluation.methods.interface import Proposals
from gencner.learning.task_data import TaskData
from gencner.spanfilter.trunk import WordEncoder
from gencner.store.pretrained import Pretrained
from gencner.system import hardware

CFNER_STUDENT_TEMPERATURE = 2.0


class Tagger(WordEncoder):
    def __init__(self, encoder: Pretrained, seed: int) -> None:
        super().__init__(encoder, seed)
        self.heads = nn.ModuleList()
        self.labels: list[str] = []
        self.to(hardware.device())

    def add_labels(self, labels: Sequence[str]) -> None:
        tags = 2 * len(labels) + (not self.heads)  # the first head also has O
        self.heads.append(nn.Linear(self.encoder.config.hidden_size, tags).to(hardware.device()))
        self.labels += labels

    def forward(
        self, sentences: Sequence[Sequence[str]], attention: bool = False
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Logits [sentence, word, tag] and, if asked for, each layer's attention."""
        words, output = self.read(*self.inputs(self.encode(sentences)), output_attentions=attention)
        dropped = nn.functional.dropout(words, 0.1, self.training)
        return torch.cat([head(dropped) for head in self.heads], dim=-1).float(), output.attentions or ()


class TaggingMethod(Baseline[Tagger]):
    """The two benchmarks' code differs in ExtendNER's temperature and in decoding, and each is followed."""

    def identity(self, *, is_first: bool) -> object:
        return self.first_identity("tagger") if is_first else self.settings()

    def new_network(self, seed: int) -> Tagger:
        return Tagger(self.encoder, seed)

    def add_task(self, network: Tagger, data: TaskData) -> None:
        network.add_labels(data.labels)

    def loss(self, network: Tagger, teacher: Tagger | None, examples: Sequence[Example]) -> Loss:
        distils = self.settings()["kind"] == "extendner"
        temperature = CFNER_STUDENT_TEMPERATURE if self.bench.protocol == "fg-pg" else 1.0

        def loss_of(batch: list[Example]) -> Tensor:
            sentences = [example.words for example in batch]
            logits, _ = network(sentences)
            tags = gold_tags(batch, network.labels).to(logits.device)
            if not (teacher and distils):
                return cross_entropy(logits.transpose(1, 2), tags)
            with torch.no_grad():
                remembered, _ = teacher(sentences)
            return extendner_loss(logits, remembered, tags, temperature)

        return loss_of

    def propose(self, network: Tagger, sentences: Sequence[Sequence[str]]) -> list[Proposals]:
        logits, _ = network(sentences)
        proposals: list[Proposals] = []
        for words, padded in zip(sentences, logits.log_softmax(dim=-1).cpu().numpy(), strict=True):
            logprobs = padded[: len(words)]
            tags = viterbi(logprobs) if self.bench.protocol == "spankl" else logprobs.argmax(-1).tolist()
            proposals.append(read_spans(tags, network.labels))
        return proposals


def extendner_loss(logits: Tensor, teacher_logits: Tensor, tags: Tensor, temperature: float) -> Tensor:
    """Cross-entropy on the new labels' words, and on all others KL from a teacher that lacks the new tags."""
    is_new = tags > OUTSIDE
    entropy = cross_entropy(logits[is_new], tags[is_new], reduction="sum")
    return entropy / is_new.sum().clamp(min=1) + logit_distillation(
        logits / temperature, teacher_logits, tags
    )


def logit_distillation(logits: Tensor, teacher_logits: Tensor, tags: Tensor) -> Tensor:
    """Mean KL on the O words. The student's softmax is over all tags, so the new ones are pushed down."""
    is_outside = tags == OUTSIDE
    student = logits[is_outside].log_softmax(dim=-1)[:, : teacher_logits.shape[-1]]
    divergence = kl_div(student, teacher_logits[is_outside].softmax(dim=-1), reduction="sum")
    return divergence / is_outside.sum().clamp(min=1)
