"""What /metrics reports. No label of a metric is ever text that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_SIZES = tuple(2**power for power in range(13))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.request_seconds = Histogram(
            "gencner_request_seconds",
            "Time from a request's arrival to its response.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.queue_requests = Gauge(
            "gencner_queue_requests", "Requests accepted and not yet answered.", registry=registry
        )
        self.queue_characters = Gauge(
            "gencner_queue_characters", "Characters of text in those requests.", registry=registry
        )
        self.batch_sentences = Histogram(
            "gencner_batch_sentences", "Passages in a batch.", ["model"], buckets=_SIZES, registry=registry
        )
        self.pairs = Counter("gencner_pairs", "(Passage, label) pairs read.", ["mode"], registry=registry)
        self.asked_pairs = Counter(
            "gencner_asked_pairs",
            "Those of them that were sent to the generator.",
            ["mode"],
            registry=registry,
        )
        self.entities = Counter("gencner_entities", "Entities found by tasks.", ["label"], registry=registry)
        self.entities_by_name = Counter(
            "gencner_entities_by_name", "Entities found for the names in `find`.", registry=registry
        )
        self.store_version = Gauge(
            "gencner_store_version", "The version of the store that new requests get.", registry=registry
        )
        self.problem = Gauge(
            "gencner_problem",
            "1 while /health reports a problem with this part.",
            ["part"],
            registry=registry,
        )
