"""Loading a store's filter in the fastest form that the machine and the encoder allow."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from gencner import hardware
from gencner.cache import derived
from gencner.entities import Precision
from gencner.pretrained import Pretrained
from gencner.spanfilter.scoring import SpanFilter

if TYPE_CHECKING:
    from gencner.spanfilter.network import FilterNetwork

_CONVERSION = 1  # raise it when a change to the network or to its conversion outdates cached graphs
_REFUSAL = "refusal.txt"

logger = logging.getLogger(__name__)


def load_filter(
    encoder: Pretrained, folder: Path, tasks: Mapping[str, Sequence[str]], identity: str, precision: Precision
) -> SpanFilter:
    """`identity` stands for the content of the encoder and of the folder."""

    @cache
    def network() -> "FilterNetwork":
        from gencner.spanfilter.network import FilterNetwork

        return FilterNetwork.load(encoder, folder, tasks)

    def convert(target: Path) -> None:
        from gencner.spanfilter.conversion import ConversionError, convert

        try:
            convert(network(), target)
        except ConversionError as error:
            (target / _REFUSAL).write_text(str(error), encoding="utf-8")

    if precision == "auto" and not hardware.has_gpu():
        from gencner.spanfilter import int8

        key = hashlib.sha256(ascii((identity, tasks, _CONVERSION, version("onnxruntime"))).encode())
        with derived(key.hexdigest()[:16], convert) as converted:
            if not (converted / _REFUSAL).exists():
                return int8.load_filter(converted, [label for labels in tasks.values() for label in labels])
            reason = (converted / _REFUSAL).read_text(encoding="utf-8")
        logger.warning("The filter runs in float32, which is slower. It has no int8 form: %s", reason)
    return network().as_filter()
