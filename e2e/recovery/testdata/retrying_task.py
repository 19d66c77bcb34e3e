"""A task for the lab's Celery worker that retries once."""

import os

from celery import Task, shared_task
from handler import Handler


@shared_task(name="retry_once", bind=True)
def retry_once(self: Task, order: dict) -> None:
    if self.request.retries == 0:
        raise self.retry(countdown=0)
    Handler(int(os.environ["LAB_APP_ID"])).handle(order)
