"""Zero-shot and few-shot prompting, as `annotate` does it. Each task is one question about the text."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gencner.entities import Entity
from gencner.evaluation.methods.chat import LocalChat
from gencner.evaluation.methods.interface import Bench, Extraction, Method, System
from gencner.evaluation.results import Training
from gencner.evaluation.spec import PromptedLlm
from gencner.extraction.overlaps import flatten
from gencner.learning.task_data import TaskData
from gencner.llm.chat import Chat, Conversation
from gencner.llm.endpoint import Endpoint
from gencner.llm.labelling import Labelled, Usage, label_texts
from gencner.llm.prompt import choose_shots, opening_turns

KEY_VARIABLE = "GENCNER_EVAL_API_KEY"
LOCAL_MAX_TOKENS = 256

Openings = dict[tuple[str, ...], Conversation]


class PromptedMethod(Method):
    def __init__(self, settings: PromptedLlm, bench: Bench) -> None:
        self._settings, self._bench = settings, bench
        self._connect: Callable[[], Chat]
        if settings.url:
            self._name = settings.model
            self._connect = partial(
                Endpoint, settings.url, self._name, max_tokens=settings.max_tokens, key_variable=KEY_VARIABLE
            )
        else:
            model, self._name = bench.find(settings.model)
            self._connect = partial(LocalChat, model, settings.max_tokens or LOCAL_MAX_TOKENS)

    def settings(self) -> dict[str, Any]:
        return self._settings.model_dump(exclude={"url"}, exclude_none=True) | {"model": self._name}

    def learn(self, tasks: Sequence[TaskData], previous: Path | None, folder: Path) -> Training:
        return Training()

    def load(self, tasks: Sequence[TaskData], folder: Path) -> System:
        openings = {data.labels: self._opening(data) for data in tasks}
        return System({"": partial(self._extract, self._connect(), openings)})

    def _opening(self, data: TaskData) -> Conversation:
        shots = choose_shots(data.train, data.labels, self._settings.shots, data.seed)
        return opening_turns(data.labels, shots)

    def _extract(self, chat: Chat, openings: Openings, texts: Sequence[str]) -> Extraction:
        by_task = [self._ask(chat, opening, labels, texts) for labels, opening in openings.items()]
        entities = []
        for text, *results in zip(texts, *by_task, strict=True):
            mentions = [mention for result in results for mention in result.mentions]
            found = [Entity(start, end, text[start:end], label, 1.0) for start, end, label in mentions]
            entities.append(found if self._bench.nested else flatten(found))
        answers = [result for results in by_task for result in results]
        used = Usage.of(answers)
        usage = {
            "sequences": used.requests,
            "unparsed": sum(len(answer.faults) for answer in answers),
            "invented": sum(bool(answer.unaligned) for answer in answers),
        }
        return Extraction(
            entities, usage | ({} if used.output_tokens is None else {"tokens": used.output_tokens})
        )

    def _ask(
        self, chat: Chat, opening: Conversation, labels: Sequence[str], texts: Sequence[str]
    ) -> list[Labelled]:
        with self._bench.progress.stage("Asking the model") as on_step:

            def show(done: int, total: int) -> None:
                on_step(done, total, None)

            return list(
                label_texts(chat, opening, labels, texts, nested=self._bench.nested, on_progress=show)
            )
