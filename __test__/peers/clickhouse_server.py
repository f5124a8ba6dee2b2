"""Serves ClickHouse's HTTP interface on loopback, until standard input closes.

chdb's Node API cannot listen, but its library takes ClickHouse's own command line.
"""

import ctypes
import os
import sys
import threading

library, directory, port = sys.argv[1:]
STAY_UP = "SELECT sleep(1) FROM numbers(3600) SETTINGS max_block_size=1 FORMAT Null"


def end_with_parent():
    while os.read(parent, 1):
        pass
    os._exit(0)


# ClickHouse would read standard input as a table.
parent = os.dup(0)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
threading.Thread(target=end_with_parent, daemon=True).start()

arguments = [
    "clickhouse",
    f"--path={directory}",
    "--listen_host=127.0.0.1",
    f"--http_port={port}",
    f"--query=SYSTEM START LISTEN HTTP; {STAY_UP}",
]
argv = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
ctypes.CDLL(library).chdb_query_cmdline(len(arguments), argv)
