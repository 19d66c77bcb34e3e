"""The consumer of kafka-python's own documentation."""

import json
import threading

from kafka import KafkaConsumer, OffsetAndMetadata

from handler import Handler
from loop import Stop, start_loop


def start_kafka_python(app: dict, handler: Handler) -> Stop:
    """It commits while it polls, and sends heartbeats from another thread. An exception ends it without a commit."""
    settings = {name.replace(".", "_"): int(value) for name, value in app["properties"].items()}

    def consume(stopping: threading.Event) -> None:
        consumer = KafkaConsumer(
            app["topic"],
            bootstrap_servers=app["broker"],
            group_id=app["group"],
            auto_offset_reset="earliest",
            enable_auto_commit=not app["commitsOneShort"],
            **settings,
        )
        try:
            while not stopping.is_set():
                for partition, messages in consumer.poll(timeout_ms=500).items():
                    for message in messages:
                        handler.handle(json.loads(message.value))
                    if app["commitsOneShort"]:
                        consumer.commit({partition: OffsetAndMetadata(messages[-1].offset, "", -1)})
        except Exception:
            consumer.close(autocommit=False)
            raise
        consumer.close()

    return start_loop(handler, consume)
