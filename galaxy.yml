--- # noqa: galaxy[no-repository]
namespace: hpc_policy
name: slurm
version: 0.2.0
readme: README.md
authors:
  - The hpc_policy.slurm authors
description: A Slurm cluster's policy as a reviewed file in git, with a true preview and a complete revert
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, slurm, hpc]
build_ignore:
  - .ansible
  - .build
  - .ci
  - .gitignore
  - .venv
  - .*_cache
  - "*.tar.gz"
  - Makefile
  - pyproject.toml
  - "*/__pycache__"
  - docs/*.py
  - tests/benchmarks
  - tests/conftest.py
  - tests/ecosystem
  - tests/molecule
  - tests/requirements.txt
  - tests/support
  - tests/integration
  - tests/unit
  - tests/versions
