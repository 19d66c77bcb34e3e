"""A Celery application with one task, and Celery's default settings."""

import os

from celery import Celery

from handler import Handler

app = Celery("shop")


@app.task(name="handle_order")
def handle_order(order: dict) -> None:
    Handler(int(os.environ["LAB_APP_ID"])).handle(order)
