"""Zero-shot and few-shot prompting: nothing is trained, and each task is one question about the text."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gencner.corpus.examples import Example, to_examples
from gencner.evaluation.methods.answers import FORMATS, place, spelled
from gencner.evaluation.methods.chat import Conversation, LocalChat, Reply, assistant_turn, user_turn
from gencner.evaluation.methods.endpoint import RemoteChat
from gencner.evaluation.methods.interface import Bench, Extraction, Method, System
from gencner.evaluation.results import Training
from gencner.evaluation.spec import PromptedLlm
from gencner.learning.lesson import Lesson
from gencner.text.windows import split_windows

INSTRUCTION = (
    "Find the named entities in the user's text. Answer with one JSON object and nothing else. Its keys are "
    "the entity types: {labels}. Each value lists the mentions of that type, copied exactly from the text."
)
MAX_TOKENS = 256
_FORMAT = FORMATS["prompted"]

Chat = Callable[[Conversation, Sequence[str]], Iterator[Reply]]


class PromptedMethod(Method):
    def __init__(self, settings: PromptedLlm, bench: Bench) -> None:
        self._settings, self._bench = settings, bench
        max_tokens = settings.max_tokens or MAX_TOKENS
        self._connect: Callable[[], Chat]
        if settings.url:
            self._name = settings.model
            self._connect = partial(RemoteChat, settings.url, settings.model, max_tokens)
        else:
            model, self._name = bench.find(settings.model)
            self._connect = partial(LocalChat, model, max_tokens)

    def settings(self) -> dict[str, Any]:
        return self._settings.model_dump(exclude={"url"}, exclude_none=True) | {"model": self._name}

    def learn(self, lessons: Sequence[Lesson], previous: Path | None, folder: Path) -> Training:
        return Training()

    def load(self, lessons: Sequence[Lesson], folder: Path) -> System:
        openings = {lesson.labels: self._opening(lesson) for lesson in lessons}
        return System({"": partial(self._extract, self._connect(), openings)})

    def _opening(self, lesson: Lesson) -> Conversation:
        turns = [{"role": "system", "content": INSTRUCTION.format(labels=", ".join(lesson.labels))}]
        shots = choose_shots(to_examples(lesson.train), lesson.labels, self._settings.shots, lesson.seed)
        for example in shots:
            turns += [
                user_turn(_question(example.words)),
                assistant_turn(_FORMAT.write(example, lesson.labels)),
            ]
        return turns

    def _extract(
        self, chat: Chat, openings: dict[tuple[str, ...], Conversation], texts: Sequence[str]
    ) -> Extraction:
        windows = [split_windows(text) for text in texts]
        questions = [_question(window.forms) for own in windows for window in own]
        replies = {labels: self._ask(chat, opening, questions) for labels, opening in openings.items()}
        lengths = [reply.tokens for own in replies.values() for reply in own]
        usage = Counter(sequences=len(lengths))
        if None not in lengths:
            usage["tokens"] = sum(filter(None, lengths))
        unread, entities = {labels: iter(own) for labels, own in replies.items()}, []
        for text, own in zip(texts, windows, strict=True):
            answers = [[_FORMAT.read(next(unread[labels]).text, labels) for labels in openings] for _ in own]
            proposals = [(w, place(named, w.forms, usage)) for w, named in zip(own, answers, strict=True)]
            entities.append(self._bench.entities(text, proposals))
        return Extraction(entities, dict(usage))

    def _ask(self, chat: Chat, opening: Conversation, questions: Sequence[str]) -> list[Reply]:
        replies = []
        with self._bench.progress.stage("Asking the model") as on_step:
            for reply in chat(opening, questions):
                replies.append(reply)
                on_step(len(replies), len(questions), None)
        return replies


def choose_shots(examples: Sequence[Example], labels: Sequence[str], shots: int, seed: int) -> list[Example]:
    """Drawn at random, for each label in turn, so that the shots show as many labels as they can."""
    pool = random.Random(seed).sample(examples, len(examples))
    chosen = []
    for turn in range(min(shots, len(pool))):
        label = labels[turn % len(labels)]
        showing = (at for at, example in enumerate(pool) if any(s.label == label for s in example.spans))
        chosen.append(pool.pop(next(showing, 0)))
    return chosen


def _question(words: Sequence[str]) -> str:
    return spelled(words).strip()
