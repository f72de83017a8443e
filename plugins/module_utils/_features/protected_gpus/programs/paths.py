"""Where the balancer's settings lie."""

from __future__ import annotations

from ...._model.host_paths import SETTINGS

GPU_SETTINGS = f"{SETTINGS}/protected-gpus.json"
