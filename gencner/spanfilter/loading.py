"""Loading a store's filter in the fastest form that the machine and the encoder allow."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from gencner.entities import Precision
from gencner.spanfilter.scoring import SpanFilter
from gencner.store.pretrained import Pretrained
from gencner.system import hardware
from gencner.system.cache import derived

if TYPE_CHECKING:
    from gencner.spanfilter.network import FilterNetwork

_CONVERSION = 3  # raise it when a change to the network or to its conversion outdates cached graphs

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
        from gencner.spanfilter.conversion import convert

        convert(network(), target)

    if precision == "auto" and not hardware.has_gpu():
        from gencner.spanfilter import int8

        key = hashlib.sha256(ascii((identity, tasks, _CONVERSION, version("onnxruntime"))).encode())
        try:
            with derived(key.hexdigest()[:16], convert) as converted:
                return int8.load_filter(converted, [label for labels in tasks.values() for label in labels])
        except int8.ConversionError as error:
            reason = f"It has no int8 form: {error}."
        except OSError as error:
            reason = f"Its int8 form could not be saved ({error}). Free space, or set GENCNER_CACHE."
        logger.warning("The filter runs in float32, which is slower. %s", reason)
    return network().as_filter()
