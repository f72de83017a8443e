#!/bin/sh
set -eu
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet ansible-core jsonschema
.venv/bin/ansible-galaxy collection install --requirements-file requirements.yml
