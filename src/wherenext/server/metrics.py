"""What the server tells Prometheus. No label holds anything that a caller wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.seconds = Histogram(
            "wherenext_http_seconds", "Time to answer a call.", ["route", "status"], buckets=SECONDS, registry=registry
        )
        self.batch_size = Histogram(
            "wherenext_batch_size", "Requests that were decoded together.", buckets=SIZES, registry=registry
        )
        self.waiting = Gauge("wherenext_waiting_requests", "Requests in the queue.", registry=registry)
        self.loads = Counter("wherenext_model_loads", "Attempts to load a model.", ["result"], registry=registry)
        self.stale = Gauge("wherenext_model_stale", "1 while the folder's model cannot be loaded.", registry=registry)
