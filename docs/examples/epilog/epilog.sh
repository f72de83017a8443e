#!/bin/sh
# A node's Epilog. If your own check finds the node at fault, it leaves a ledger entry for the run that just ended.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
gpu-check && exit 0

# The start tells this run from others of a requeued job, and from a later job with the same id.
start=$(SLURM_TIME_FORMAT=%s sacct --duplicates -XnP -j "$SLURM_JOB_ID" -o JobIDRaw,Start |
    sed -n "s/^$SLURM_JOB_ID|\([0-9]\{1,\}\)$/\1/p" | sort -n | tail -n 1)
# An Epilog that fails drains its node.
[ -n "$start" ] || { logger -t epilog "no refund for job $SLURM_JOB_ID: accounting has no start"; exit 0; }

# Every node of a job writes the same file, so the job is refunded once.
id=gpu-$SLURM_JOB_ID-$start
mkdir -p /var/spool/slurm-verdicts && cd /var/spool/slurm-verdicts || exit 0
printf 'id,job,start,refund,reason\n%s,%s,%s,all,GPU check failed\n' \
    "$id" "$SLURM_JOB_ID" "$(date -u -d "@$start" +%FT%TZ)" >".$id.$$" && mv ".$id.$$" "$id.csv"
exit 0
