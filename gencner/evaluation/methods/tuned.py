"""PaDeLLM's fine-tuned baselines, on the generator's own base model, LoRA settings, schedule and engine."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import AutoTokenizer

from gencner.corpus.examples import Example, to_examples, with_empty_examples
from gencner.errors import InputError
from gencner.evaluation.methods.answers import FORMATS, Named, place
from gencner.evaluation.methods.interface import Bench, Extraction, Method, System
from gencner.evaluation.methods.metered import MeteredEngine
from gencner.evaluation.results import Training
from gencner.evaluation.spec import TunedLlm
from gencner.generator.adapters import checked_adapter, save_adapter
from gencner.generator.engines.interface import Adapter, Engine, Request, Tokens
from gencner.generator.engines.local import LocalEngine
from gencner.generator.model import load_base_model, skeleton
from gencner.generator.prompts import Prompts, read_template
from gencner.generator.training import Packed, add_lora, answer_loss, model_inputs
from gencner.generator.tree import Tree
from gencner.learning.general import shipped_models, staged_general_adapter
from gencner.learning.presets import DEFAULT_PRESET, preset_named
from gencner.learning.task_data import TaskData
from gencner.system import hardware
from gencner.text.windows import split_windows
from gencner.training import Run, plan_batches, train

SPARE_TOKENS_PER_LABEL = 16

Words = tuple[str, ...]


class TunedMethod(Method):
    """Like the generator, it learns one LoRA for each task."""

    def __init__(self, settings: TunedLlm, bench: Bench) -> None:
        preset = preset_named(settings.preset or DEFAULT_PRESET)
        self._kind, self._format, self._bench = settings.kind, FORMATS[settings.kind], bench
        self._base_model, self._base_model_name = bench.find(
            base_model := settings.base_model or preset.base_model
        )
        self._start = _general_adapter(base_model) if settings.from_general else None
        self._generator = (preset.from_general_adapter() if self._start else preset).generator
        self._tokenizer = self._base_model.load(AutoTokenizer)
        self._prompts = Prompts(self._tokenizer, read_template(preset.template))

    def settings(self) -> dict[str, Any]:
        lora = {key: asdict(self._generator)[key] for key in ("schedule", "rate", "most_haste", "rank")}
        start = {"start": self._start.name} if self._start else {}
        return {"kind": self._kind, "base_model": self._base_model_name, **lora, **start}

    def learn(self, tasks: Sequence[TaskData], previous: Path | None, folder: Path) -> Training:
        data = tasks[-1]
        if previous:
            shutil.copytree(previous / "adapters", folder / "adapters", dirs_exist_ok=True)
        model = load_base_model(self._base_model, hardware.training_dtype())
        adapted = add_lora(model, self._generator.rank, data.seed, self._start)

        def loss_of(batch: list[Packed]) -> Tensor:
            inputs = model_inputs([packed.tree for packed in batch], model)
            return answer_loss(model, model.base_model(**inputs, use_cache=False).last_hidden_state, batch)

        examples = with_empty_examples(to_examples(data.train), data.seed)
        packed = [self._pack(example, data.labels) for example in examples]
        batches = plan_batches(packed, lambda item: len(item.tree), self._generator.schedule, data.seed)
        weights = [weight for weight in adapted.parameters() if weight.requires_grad]
        rates = [(self._generator.for_file(len(packed)).rate, weights)]
        with self._bench.progress.stage(f"Training on {data.task}") as on_step:
            train(adapted, rates, batches, loss_of, Run(data.seed, folder / "checkpoint", on_step))
        save_adapter(adapted, folder / "adapters" / data.task, self._base_model_name)
        (folder / "checkpoint").unlink(missing_ok=True)
        return Training()

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        return self.load_on(LocalEngine(self._base_model), tasks, folder)

    def load_on(self, engine: Engine, tasks: Sequence[TaskData], folder: Path) -> System:
        base_model = skeleton(self._base_model)
        adapters = {
            checked_adapter(
                folder / "adapters" / data.task, f"{folder.name}-{data.task}", base_model
            ): data.labels
            for data in tasks
        }
        engine.load(adapters)
        return System({"": partial(self._extract, MeteredEngine(engine), adapters)})

    def _questions(self, labels: Words) -> list[tuple[Tokens, Words]]:
        """What follows the text in each of its sequences, and the labels that the sequence answers for."""
        if self._format.per_label:
            return [(self._prompts.ask_count(label), (label,)) for label in labels]
        return [(self._prompts.ask_count("entities"), labels)]

    def _pack(self, example: Example, labels: Words) -> Packed:
        tree, targets = Tree(), []
        text = tree.add(self._prompts.text(self._prompts.words(example.words)))
        for question, asked in self._questions(labels):
            node = tree.add(question, below=text)
            answer = self._format.write(example, asked)
            for token in self._tokenizer.encode(answer, add_special_tokens=False, split_special_tokens=True):
                targets.append((node, token))
                node = tree.add([token], below=node)
            targets.append((node, self._prompts.stop))
        return Packed(tree, targets, tags=[])

    def _extract(
        self, engine: MeteredEngine, adapters: dict[Adapter, Words], texts: Sequence[str]
    ) -> Extraction:
        windows = [split_windows(text) for text in texts]
        sentences = sorted((window.forms for own in windows for window in own), key=len)
        answers: dict[Words, dict[Words, list[Named] | None]] = defaultdict(dict)
        for adapter, labels in adapters.items():
            for batch in _sessions(sentences, engine.session_tokens):
                asked = [(words, *question) for words in batch for question in self._questions(labels)]
                with engine.session() as complete:
                    completions = complete([self._request(adapter, *question) for question in asked])
                for (words, _, own), completion in zip(asked, completions, strict=True):
                    *tokens, last = completion.tokens
                    is_whole = last == self._prompts.stop
                    answers[words][own] = (
                        self._format.read(self._tokenizer.decode(tokens), own) if is_whole else None
                    )
        usage = Counter(engine.take_usage())
        entities = [
            self._bench.entities(
                text, [(w, place([*answers[w.forms].values()], w.forms, usage)) for w in own]
            )
            for text, own in zip(texts, windows, strict=True)
        ]
        return Extraction(entities, dict(usage))

    def _request(self, adapter: Adapter, words: Words, question: Tokens, labels: Words) -> Request:
        text = self._prompts.text(self._prompts.words(words))
        longest = 3 * len(text) + SPARE_TOKENS_PER_LABEL * len(labels)
        return Request(adapter, text, question, self._prompts.stop, longest)


def _general_adapter(base_model: str) -> Path:
    models = shipped_models()
    if base_model != models.base_model.name:
        raise InputError(
            f"The general adapter fits {models.base_model.name} alone, and not {base_model}. "
            "Leave out `from_general`."
        )
    (folder,) = staged_general_adapter(models).values()
    return folder


def _sessions(sentences: Sequence[Words], session_tokens: int) -> Iterator[Sequence[Words]]:
    """These answers are about as long as their texts, so a session takes on half as much text as it might."""
    first = words = 0
    for end, sentence in enumerate(sentences, start=1):
        words += len(sentence)
        if 2 * words >= session_tokens or end == len(sentences):
            yield sentences[first:end]
            first, words = end, 0
