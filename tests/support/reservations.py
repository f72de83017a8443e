"""Times for reservations, by the sandbox's own clock."""

import struct
from datetime import datetime, timedelta


def _zone_file(rule):
    """In the format TZif 2: one change in 1970, and a rule for all that follows. Not every sandbox has tzdata."""
    head = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 1, 1, 4)
    rest = b"\0" + struct.pack(">lBB", 3600, 0, 0) + b"CET\0"
    return head + bytes(4) + rest + head + bytes(8) + rest + f"\n{rule}\n".encode()


BERLIN = _zone_file("CET-1CEST,M3.5.0,M10.5.0/3")
TOKYO = _zone_file("JST-9")


def now_in(cluster):
    return datetime.fromisoformat(cluster.run("date +%FT%T").stdout.strip())


def at(cluster, **offset):
    return (now_in(cluster) + timedelta(**offset)).isoformat()


def flags_of(shown):
    return set(shown["Flags"].split(",")) - {""}
