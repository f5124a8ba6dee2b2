"""Opens, fills, reopens and drops a Named channel with Snowflake's SDK. Start it only through support.mjs."""

import json
import sys

from snowflake.ingest.streaming import StreamingIngestClient

TIMEOUT_SECONDS = 60
# The SDK asks for a status by the name as given, and the emulator finds only the upper-case one.
NAME = "PART_1"

job = json.load(sys.stdin)
client = StreamingIngestClient("peer", "DB", "PUBLIC", "READINGS-STREAMING", properties=job["properties"])

offsets_at_open = []
for batch in job["batches"]:
    channel, status = client.open_channel(NAME)
    offsets_at_open.append(status.latest_committed_offset_token)
    last = str(batch[-1]["ID"])
    channel.append_rows(batch, str(batch[0]["ID"]), last)
    channel.wait_for_commit(lambda token: token == last, timeout_seconds=TIMEOUT_SECONDS)
    rows_inserted = channel.get_channel_status().rows_inserted_count
    channel.close()

client.drop_channel(NAME)
_, status = client.open_channel(NAME)
offsets_at_open.append(status.latest_committed_offset_token)
client.close(timeout_seconds=TIMEOUT_SECONDS)

print(json.dumps({"offsetsAtOpen": offsets_at_open, "rowsInserted": rows_inserted}))
