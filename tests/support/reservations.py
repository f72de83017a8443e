"""Times for reservations, by the sandbox's own clock."""

from datetime import datetime, timedelta


def now_in(cluster):
    return datetime.fromisoformat(cluster.run("date +%FT%T").stdout.strip())


def at(cluster, **offset):
    return (now_in(cluster) + timedelta(**offset)).isoformat()


def flags_of(shown):
    return set(shown["Flags"].split(",")) - {""}
