"""Starts moto, with FIFO queues that keep a group's order as SQS does.

In SQS a group is held up exactly while one of its messages is hidden. moto also counts one that is visible again, and a
long poll goes by the groups as they were when it began. Either lets a later message overtake.
"""

import threading
import time

import moto.server
from moto.sqs.models import Queue, SQSBackend

receive_now = SQSBackend.receive_message
lock = threading.Lock()


def receive(backend, name, count, wait_seconds, *rest):
    until = time.monotonic() + wait_seconds
    while True:
        with lock:
            queue = backend.get_queue(name)
            queue.pending_message_groups = {m.group_id for m in list(queue.pending_messages) if not m.visible}
            messages = receive_now(backend, name, count, 0, *rest)
        if messages or time.monotonic() >= until:
            return messages
        time.sleep(0.02)


del Queue.pending_message_groups
SQSBackend.receive_message = receive
moto.server.main()
