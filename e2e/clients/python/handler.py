"""An application's own code: it takes an order, and calls a dependency that a test can slow down, hang or break."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path


class DependencyError(Exception):
    """What a handler raises while its dependency fails."""


class Handler:
    """Its behaviour, with the fields of lab.Behaviour, is kept in a file, where Celery's child processes see it too."""

    def __init__(self, app_id: int) -> None:
        self.id = app_id
        self._file = Path(tempfile.gettempdir(), f"behaviour-{app_id}.json")

    def behave(self, behaviour: dict) -> None:
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(behaviour))
        draft.replace(self._file)

    def _behaviour(self) -> dict:
        return json.loads(self._file.read_text())

    def handle(self, order: dict) -> None:
        time.sleep(self._behaviour()["work"] / 1e9)
        int(order["amount"])
        while self._behaviour()["hang"]:
            time.sleep(0.2)
        if self._behaviour()["fail"]:
            raise DependencyError
        self.report("handled", order["id"])

    def report(self, event: str, detail: object = "") -> None:
        # Celery replaces sys.stdout with its logger.
        os.write(sys.__stdout__.fileno(), f"lab-event {self.id} {event} {detail}\n".encode())
