"""Streams batches through an Elastic channel with Snowflake's SDK. Start it only through support.mjs."""

import json
import sys

from snowflake.ingest.streaming import StreamingIngestClient

TIMEOUT_SECONDS = 60

job = json.load(sys.stdin)
if "pipe" in job:
    client = StreamingIngestClient("peer", "DB", "PUBLIC", job["pipe"], properties=job["properties"])
else:
    client = StreamingIngestClient.from_table("peer", "DB", "PUBLIC", job["table"], properties=job["properties"])

channel = client.get_elastic_channel()
# One batch at a time: past about 1 MB of pending rows the SDK leaves REST for cloud storage.
for batch in job["batches"]:
    channel.append_rows_with_wait(batch, None).result(TIMEOUT_SECONDS)
status = channel.get_channel_status()
client.close(timeout_seconds=TIMEOUT_SECONDS)

print(json.dumps({"statusCode": status.status_code, "rowsInserted": status.rows_inserted_count}))
