"""A throwaway real Slurm cluster in its own namespaces. Standard library only."""

from .cluster import Sandbox
from .host import SandboxError
from .roots import SUITES

__all__ = ["SUITES", "Sandbox", "SandboxError"]
