"""Loading a store's trunk in the fastest form that the machine and the encoder allow."""

import hashlib
import logging
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from gencner.entities import Precision
from gencner.spanfilter.spans import ReadPassages
from gencner.store.manifest import TrunkRef
from gencner.store.pretrained import locate
from gencner.store.store import Store
from gencner.system import hardware
from gencner.system.cache import derived

if TYPE_CHECKING:
    from gencner.spanfilter.trunk import Trunk

_CONVERSION = 4  # raise it when a change to the trunk or to its conversion outdates cached graphs

logger = logging.getLogger(__name__)


def load_trunk(store: Store, trunk: TrunkRef, precision: Precision = "auto") -> ReadPassages:
    encoder, weights = locate(trunk.encoder, store.root), weights_of(store, trunk)

    def network() -> "Trunk":
        from gencner.spanfilter.trunk import Trunk

        return Trunk.load(encoder, weights)

    def convert(target: Path) -> None:
        from gencner.spanfilter.conversion import convert

        convert(network(), target)

    # A task's trunk that may never go live must leave no copy in the cache.
    is_proposed = trunk.weights is not None and trunk.weights.path in store.staged and not trunk.knows_names
    if precision == "auto" and not (is_proposed or hardware.has_gpu()):
        from gencner.spanfilter import int8

        shapers = (trunk.encoder.revision, trunk.weights, _CONVERSION, version("onnxruntime"))
        owner = trunk.weights.name if trunk.weights else "plain"  # `prune` finds the entry by it
        try:
            with derived(
                f"{owner}-{hashlib.sha256(ascii(shapers).encode()).hexdigest()[:12]}", convert
            ) as entry:
                return int8.load_trunk(entry)
        except int8.ConversionError as error:
            reason = f"It has no int8 form: {error}."
        except OSError as error:
            reason = f"Its int8 form could not be saved ({error}). Free space, or set GENCNER_CACHE."
        logger.warning("The filter runs in float32, which is slower. %s", reason)

    from gencner.system.linear import speed_up_linear_layers

    speed_up_linear_layers((loaded := network()).encoder)
    return loaded.run


def weights_of(store: Store, trunk: TrunkRef) -> Path | None:
    return store.verified(trunk.weights) / trunk.weights_file if trunk.weights else None
