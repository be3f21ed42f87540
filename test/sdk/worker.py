"""A worker as the SDK's manual writes one. It is configured by the CONDUCTOR_* variables alone."""

import signal
import sys

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.worker.worker_task import worker_task


@worker_task(task_definition_name="count")
def count(serial: object, ratio: object, text: str) -> dict:
    types = f"{type(serial).__name__} {type(ratio).__name__}"
    return {"serial": serial + 2, "ratio": ratio * 2, "text": text + "!", "types": types}


if __name__ == "__main__":
    # The SDK polls in child processes, and stops them on leaving the block.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with TaskHandler(configuration=Configuration()) as handler:
        handler.start_processes()
        print("Started", flush=True)
        handler.join_processes()
