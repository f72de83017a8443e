"""The slurm-sandbox command."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from . import backup, config
from .cluster import Sandbox, state_dir
from .guest import Guest
from .host import SandboxError, require_root
from .roots import NEWEST, STABLE, VERSIONS, cached_root, release_of


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="slurm-sandbox", description="A throwaway real Slurm cluster. Needs root.")
    actions = parser.add_subparsers(dest="action", required=True)
    named = argparse.ArgumentParser(add_help=False)
    named.add_argument("--name", default="default", help="tells several sandboxes apart (default: %(default)s)")

    up = actions.add_parser("up", parents=[named], help="start a cluster and print the path of its Ansible inventory")
    source = up.add_mutually_exclusive_group()
    source.add_argument("--slurm", default="24.11", choices=VERSIONS, help="default: %(default)s")
    source.add_argument("--root", type=Path, help="any root file system with Slurm, munge, MariaDB and Python in it")
    up.add_argument("--cluster", default="phoebe", help="ClusterName (default: %(default)s)")
    up.add_argument("--set", action="append", default=[], metavar="LINE", help="add or replace a slurm.conf line")
    up.add_argument("--separate-conf", action="store_true", help="give each node its own copy of /etc/slurm")
    up.add_argument("--configless", action="store_true", help="have the nodes fetch their configuration")
    up.add_argument("--ssh", action="store_true", help="let Ansible in through real SSH, as a user with sudo")
    up.add_argument("--systemd", action="store_true", help="run slurmctld and slurmdbd from their packages' units")
    up.add_argument("--backup", action="store_true", help="add the backup controller ctl2; needs --systemd")
    up.add_argument("--xfs", action="store_true", help="boot a kernel with XFS quotas, and give each node /scratch")
    up.add_argument("--delayed-acks", action="store_true", help="keep TCP's default delays, for benchmarks")

    enter = actions.add_parser("exec", parents=[named], help="run a command, or a shell, inside")
    enter.add_argument("--host", default=config.CONTROLLER, choices=[config.CONTROLLER, *config.NODES, backup.HOST])
    enter.add_argument("--user", default="root", help=f"root, or one of {', '.join(config.USERS)}")
    enter.add_argument("command", nargs=argparse.REMAINDER)

    actions.add_parser("down", parents=[named], help="remove a cluster and all that is in it")
    actions.add_parser("list", help="name the running sandboxes")
    build = actions.add_parser("build", help="build cached roots now, instead of at first use")
    build.add_argument("--slurm", action="append", choices=VERSIONS, help=f"default: {' and '.join(STABLE)}")
    return parser


def _named(name: str) -> Sandbox:
    return Guest(name) if Guest(name).is_guest() else Sandbox(name)


def _report(version: str) -> None:
    print(f"--slurm {version} is Slurm {release_of(cached_root(version))}", file=sys.stderr)


def _act(args: argparse.Namespace) -> None:
    require_root()
    if args.action == "up":
        sandbox = (Guest if args.xfs else Sandbox)(args.name).up(
            args.slurm,
            root=args.root,
            cluster=args.cluster,
            settings=args.set,
            separate_conf=args.separate_conf,
            configless=args.configless,
            ssh=args.ssh,
            systemd=args.systemd,
            backup=args.backup,
            quickack=not args.delayed_acks,
        )
        if args.slurm == NEWEST:
            _report(NEWEST)
        print(sandbox.inventory)
    elif args.action == "exec":
        command = args.command[1:] if args.command[:1] == ["--"] else args.command
        argv = _named(args.name).argv(command or ["bash"], args.host, args.user)
        os.execvp(argv[0], argv)
    elif args.action == "down":
        _named(args.name).down()
    elif args.action == "list":
        for folder in sorted(state_dir().glob("*")):
            if Sandbox(folder.name).running():
                print(folder.name)
    else:
        for version in args.slurm or STABLE:
            _report(version)


def main() -> int:
    try:
        _act(_parser().parse_args())
    except SandboxError as error:
        print(f"slurm-sandbox: {error}", file=sys.stderr)
        return 1
    return 0
