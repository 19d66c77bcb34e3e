"""The consumer of kafka-python's own documentation."""

import json
import threading
import traceback
from collections.abc import Callable

from kafka import KafkaConsumer, OffsetAndMetadata

from handler import Handler


def start_kafka_python(app: dict, handler: Handler) -> Callable[[], None]:
    """It commits while it polls, and sends heartbeats from another thread. An exception ends it without a commit."""
    settings = {name.replace(".", "_"): int(value) for name, value in app["properties"].items()}
    stopping = threading.Event()

    def consume() -> None:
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
        except Exception:  # noqa: BLE001 - any exception ends the application
            traceback.print_exc()
            consumer.close(autocommit=False)
            handler.report("died")
        else:
            consumer.close()

    thread = threading.Thread(target=consume)
    thread.start()

    def stop() -> None:
        stopping.set()
        thread.join()

    return stop
