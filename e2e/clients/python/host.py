"""Runs the Python applications. It speaks the protocol of host/Host.java, and ends when its input closes."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer

from handler import Handler
from kafka_python_app import start_kafka_python
from loop import Stop, start_loop
from rabbitmq_apps import broker_url, start_dramatiq, start_pika


def start_confluent_kafka(app: dict, handler: Handler) -> Stop:
    """librdkafka stores an offset when it hands the record over, so its commit is one past a record that hangs."""
    settings = {"bootstrap.servers": app["broker"], "group.id": app["group"], "auto.offset.reset": "earliest"}
    consumer = Consumer(settings | app["properties"])

    def consume(stopping: threading.Event) -> None:
        with closing(consumer):
            consumer.subscribe([app["topic"]])
            while not stopping.is_set():
                message = consumer.poll(0.5)
                if message is not None and message.error() is None:
                    handler.handle(json.loads(message.value()))

    return start_loop(handler, consume)


def start_celery(app: dict, handler: Handler) -> Stop:
    """One worker with one child process. Stopping it is a warm shutdown, as in a deploy."""
    command = [sys.executable, "-m", "celery", "--app=celery_app", f"--broker={broker_url(app)}", "worker"]
    command += ["--concurrency=1", f"--queues={app['queue']}", f"--hostname=worker-{handler.id}"]
    command += [f"--{option}={value}" for option, value in app["properties"].items()]
    worker = subprocess.Popen(
        command, cwd=Path(__file__).parent, env=os.environ | {"LAB_APP_ID": str(handler.id)}, stdin=subprocess.DEVNULL
    )

    def stop() -> None:
        worker.terminate()
        worker.wait()

    return stop


FRAMEWORKS = {
    "confluent-kafka": start_confluent_kafka,
    "kafka-python": start_kafka_python,
    "celery": start_celery,
    "dramatiq": start_dramatiq,
    "pika": start_pika,
}


def obey(command: dict, running: dict[int, Stop]) -> None:
    handler = Handler(command["id"])
    try:
        handler.behave(command["behaviour"])
        if command["action"] == "start":
            running[handler.id] = FRAMEWORKS[command["app"]["framework"]](command["app"], handler)
        elif command["action"] == "stop":
            running.pop(handler.id)()
        handler.report("done")
    except Exception as error:  # noqa: BLE001 - the test is told, and fails
        handler.report("failed", repr(error))


def main() -> None:
    os.setpgid(0, 0)  # a process group of our own, so that one signal ends the workers and their children too
    running: dict[int, Stop] = {}
    for line in sys.stdin:
        threading.Thread(target=obey, args=(json.loads(line), running)).start()
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
