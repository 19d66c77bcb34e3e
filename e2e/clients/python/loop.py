"""What the hand-written consumers share: a thread that runs until it is stopped, or dies of an exception."""

import threading
import traceback
from collections.abc import Callable

from handler import Handler

Stop = Callable[[], None]


def start_loop(handler: Handler, consume: Callable[[threading.Event], None]) -> Stop:
    """consume must return once its event is set."""
    stopping = threading.Event()

    def run() -> None:
        try:
            consume(stopping)
        except Exception:  # noqa: BLE001 - any exception ends the application
            traceback.print_exc()
            handler.report("died")

    thread = threading.Thread(target=run)
    thread.start()

    def stop() -> None:
        stopping.set()
        thread.join()

    return stop
