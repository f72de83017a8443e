#!/bin/sh
# Keeps a few short jobs of each user in the queue. Slurm refuses those of a user who has no association yet.
while sleep 1; do
    for job in "bob --gres=gpu:1" "carol -c2" "dave -c1"; do
        set -- $job
        [ "$(squeue -hu "$1" | wc -l)" -ge 3 ] ||
            setpriv --reuid="$1" --regid="$1" --init-groups sbatch -D/ -o/dev/null -t5 -J load "$2" --wrap='sleep 8'
    done
done
