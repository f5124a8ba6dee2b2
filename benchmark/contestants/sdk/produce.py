"""Times Snowflake's SDK. Start it only through isolated.mjs."""

import collections
import itertools
import json
import sys
import time

TIMEOUT_SECONDS = 30
IDLE_SECONDS = 0.1

job = json.load(sys.stdin)
rows = itertools.cycle(job["rows"])


def acknowledge_one():
    channel.append_row_with_wait(next(rows), None).result(TIMEOUT_SECONDS)


def time_idle_acknowledgement():
    time.sleep(IDLE_SECONDS)
    start = time.perf_counter()
    acknowledge_one()
    return {"acknowledgementMs": (time.perf_counter() - start) * 1000}


def keep_window_full(seconds):
    pending = collections.deque()
    sent = 0
    start, start_cpu = time.perf_counter(), time.process_time()
    while True:
        if len(pending) == job["outstanding"]:
            pending.popleft().result(TIMEOUT_SECONDS)
            if time.perf_counter() - start >= seconds:
                break
        pending.append(channel.append_row_with_wait(next(rows), None))
        sent += 1
    for future in pending:
        future.result(TIMEOUT_SECONDS)
    return {
        "rowsPerSecond": sent / (time.perf_counter() - start),
        "cpuUsPerRow": (time.process_time() - start_cpu) * 1e6 / sent,
    }


before_import = time.perf_counter()
from snowflake.ingest.streaming import StreamingIngestClient  # noqa: E402

client = StreamingIngestClient.from_table("benchmark", "DB", "PUBLIC", "EVENTS", properties=job["properties"])
channel = client.get_elastic_channel()
acknowledge_one()
figures = {"coldStartMs": (time.perf_counter() - before_import) * 1000}

if job["task"] == "idle":
    figures |= time_idle_acknowledgement()
elif job["task"] == "window":
    keep_window_full(job["warmUpSeconds"])
    figures |= keep_window_full(job["seconds"])

client.close(timeout_seconds=TIMEOUT_SECONDS)
print(json.dumps(figures))
