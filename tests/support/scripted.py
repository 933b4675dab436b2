"""An engine that says what a test tells it to, and a filter that does the same."""

import math
from contextlib import nullcontext

from transformers import AutoTokenizer

from gencner.extraction.models import LoadedModels
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.interface import Completion
from gencner.generator.prompts import LEAD_IN, Prompts
from gencner.store.pretrained import locate
from gencner.store.store import Store
from gencner.text.words import split_words

SURE, FORCED = math.log(0.999), math.log(1e-4)


class ScriptedEngine:
    """`script(text, label)` gives the mentions, or the count's own wording and the mentions.

    `text` is the sentence's words with spaces between. A token that is forced on it has a low probability.
    """

    session_tokens = 1000

    def __init__(self, store, script):
        models = store.manifest.models
        self.tokenizer = locate(models.base_model, store.root).load(AutoTokenizer)
        self.prompts = Prompts(self.tokenizer, models.template)
        self.labels, self.script = store.manifest.labels, script
        self.loaded, self.rounds = set(), []

    def session(self):
        return nullcontext(self.complete)

    def load(self, adapters):
        self.loaded |= {adapter.name for adapter in adapters}

    def unload(self, adapters):
        self.loaded -= {adapter.name for adapter in adapters}

    def close(self):
        pass

    def complete(self, requests):
        self.rounds.append(list(requests))
        return [self.answer(request) for request in requests]

    def answer(self, request):
        if request.allowed:
            return Completion(request.allowed[:1], (FORCED,))
        tokens = self.wording(request)[: request.max_tokens]
        return Completion(tokens, (SURE,) * len(tokens))

    def wording(self, request):
        prompts, branch = self.prompts, request.branch
        label = next(name for name in self.labels if branch[: len(asked := prompts.ask_count(name))] == asked)
        said = self.script(self.text_of(request), label)
        count, mentions = said if isinstance(said, tuple) else (len(said), said)
        if branch == prompts.ask_count(label):
            return prompts.count(count) if isinstance(count, int) else self.spell(count)
        index = next(index for index in range(1, 999) if branch == prompts.ask_mention(label, count, index))
        return self.spell(mentions[index - 1] if index <= len(mentions) else "")

    def text_of(self, request):
        return self.tokenizer.decode(request.text).removeprefix(LEAD_IN).strip()

    def spell(self, text):
        return self.prompts.mention(self.prompts.words([word.form for word in split_words(text)]))


def scripted_pipeline(root, script, filter_scores=None):
    """`filter_scores(words, label)` gives {(first word, last word + 1): score} in the filter's place."""
    store = Store.open(root)
    models = LoadedModels(store, ScriptedEngine(store, script))
    if filter_scores:
        models.filter = lambda windows, labels: [
            {name: filter_scores(window.forms, name) for name in labels} for window in windows
        ]
    return Pipeline(models)
