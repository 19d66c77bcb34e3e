"""The applications on pika and Dramatiq. Each function starts one, and returns the function that stops it."""

import json
import threading
from urllib.parse import quote

import dramatiq
import pika
from dramatiq.brokers.rabbitmq import RabbitmqBroker

from handler import Handler
from loop import Stop, start_loop


def broker_url(app: dict) -> str:
    return f"amqp://guest:guest@{app['broker']}/{quote(app['vhost'], safe='')}"


def start_pika(app: dict, handler: Handler) -> Stop:
    """The blocking consumer of pika's own documentation. No prefetch, and no heartbeat while its callback runs."""
    parameters = pika.URLParameters(broker_url(app))
    parameters.heartbeat = int(app["properties"]["heartbeat"])
    failures = app["properties"].get("failures")
    connection = pika.BlockingConnection(parameters)

    def on_message(channel, method, properties, body: bytes) -> None:
        try:
            handler.handle(json.loads(body))
        except Exception:
            if failures is None:
                raise
            if failures == "reject":
                channel.basic_nack(method.delivery_tag, requeue=False)
                return
            channel.basic_publish("", failures, body, properties)
        channel.basic_ack(method.delivery_tag)

    def consume(stopping: threading.Event) -> None:
        with connection:
            connection.channel().basic_consume(app["queue"], on_message)
            while not stopping.is_set():
                connection.process_data_events(0.5)

    return start_loop(handler, consume)


def start_dramatiq(app: dict, handler: Handler) -> Stop:
    """One worker process, with its eight threads."""
    broker = RabbitmqBroker(url=broker_url(app))
    options = {name: int(value) for name, value in app["properties"].items()}
    dramatiq.actor(handler.handle, actor_name="handle_order", queue_name=app["queue"], broker=broker, **options)
    broker.declare_queue(app["queue"], ensure=True)
    del broker.connection  # this thread would not answer its heartbeats
    broker.emit_after("process_boot")
    worker = dramatiq.Worker(broker)
    worker.start()
    return worker.stop
