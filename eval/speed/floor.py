"""How far each mode is from the time that its matrix products alone would take on this machine."""

import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import torch
from torch import nn

from eval.speed.report import Section
from eval.speed.setting import Setting
from eval.speed.timing import race, tagger_of
from gencner.entities import MODES
from gencner.evaluation.methods.metered import RelayEngine
from gencner.extraction.models import LoadedModels
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.generator.engines.interface import Complete, Completion, Engine, Request
from gencner.generator.model import skeleton
from gencner.generator.tree import Tree
from gencner.spanfilter.int8 import open_session
from gencner.spanfilter.trunk import WordEncoder
from gencner.store.pretrained import locate
from gencner.system import hardware
from gencner.system.linear import speed_up_linear_layers
from gencner.text.passages import split_passages

SIDE = 768
GPU_SIDE = 8192  # smaller products would leave most of a GPU idle


class NodeCounter(RelayEngine):
    """Counts the tokens that the answers could not do without: one for each node of their trees."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.predictions: set[object] = set()
        self.trees: dict[object, Tree] = defaultdict(Tree)

    def relay(self, complete: Complete, requests: Sequence[Request]) -> list[Completion]:
        completions = complete(requests)
        for request, completion in zip(requests, completions, strict=True):
            root = request.adapter, request.text
            last = self.trees[root].add(request.text + request.branch + completion.tokens[:-1])
            self.predictions.update((root, last, step) for step in range(len(completion.tokens)))
        return completions


def floor(setting: Setting) -> Section:
    store = setting.store(setting.any_store)
    documents = setting.sample("conll2003", "test", setting.generated)
    assert store.manifest.models
    trunks = {task.filter.trunk.key: task.filter.trunk for task in store.manifest.tasks if task.filter}
    encoders = [WordEncoder(locate(trunk.encoder, store.root)) for trunk in trunks.values()]
    base_model = skeleton(locate(store.manifest.models.base_model, store.root))
    passages = [passage.marked_forms for document in documents for passage in split_passages(document.text)]
    encoding = sum(
        each.encode([words]).ids.size * _operations(each) for each in encoders for words in passages
    )
    filter_rate = _torch_rate(torch.float32) if hardware.has_gpu() else _int8_rate()
    generator_rate = _torch_rate(hardware.generator_dtype())
    engine, rows = setting.pipeline(store).models.generator.engine, []
    for mode in MODES:
        counter = NodeCounter(engine)
        tagger = tagger_of(Pipeline(LoadedModels(store, counter)), Options(mode))
        (timing,) = race({mode: tagger}, documents, (), repeats=1).values()
        filtering = 0 if mode == "generate" else encoding / filter_rate
        layers = sum(map(len, counter.trees.values())) * _operations(base_model.base_model)
        output = len(counter.predictions) * _operations(base_model.get_output_embeddings())
        generating = (layers + output) / generator_rate
        least = (filtering + generating) / len(documents)
        milliseconds = [f"{1000 * seconds:.2f}" for seconds in (least, timing.seconds)]
        rows.append([f"`{mode}`", *milliseconds, f"{timing.seconds / least:.1f}"])
    return Section(
        "The arithmetic floor",
        f"The {setting.any_store} store on {len(documents):,} CoNLL-2003 test sentences, once. The floor is "
        f"the linear layers' operations over this machine's best rate: {filter_rate / 1e9:.0f} billion a "
        f"second in the filter's number format, and {generator_rate / 1e9:.0f} in the generator's.",
        ["mode", "floor, ms a sentence", "measured", "times the floor"],
        rows,
    )


def _operations(model: nn.Module) -> int:
    """For one token."""
    return sum(2 * module.weight.numel() for module in model.modules() if isinstance(module, nn.Linear))


def _torch_rate(dtype: torch.dtype) -> float:
    side = GPU_SIDE if hardware.has_gpu() else SIDE
    matrix = torch.randn(side, side, dtype=dtype, device=hardware.device())
    layer = nn.Linear(side, side, bias=False).to(matrix).requires_grad_(False)
    speed_up_linear_layers(layer)
    # A GPU returns before it has multiplied, unless a value is read.
    return _best_rate(lambda: layer(matrix)[0, 0].item(), operations=2 * side**3)


def _int8_rate() -> float:
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> '
        f"product (uint8[{SIDE},{SIDE}] a) => (int32[{SIDE},{SIDE}] c) {{ c = MatMulInteger(a, b) }}"
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((SIDE, SIDE), np.int8), "b"))
    session, threads = open_session(graph.SerializeToString()), hardware.threads()
    inputs = [{"a": np.ones((SIDE, SIDE), np.uint8)}] * (4 * threads)
    with ThreadPoolExecutor(threads) as pool:
        operations = len(inputs) * 2 * SIDE**3
        return _best_rate(lambda: list(pool.map(lambda each: session.run(None, each), inputs)), operations)


def _best_rate(multiply: Callable[[], object], operations: int) -> float:
    return operations / min(timeit.repeat(multiply, number=1, repeat=30))
