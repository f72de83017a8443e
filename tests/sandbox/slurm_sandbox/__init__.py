"""A throwaway real Slurm cluster in its own namespaces. Standard library only."""

from .cluster import Sandbox
from .host import SandboxError
from .roots import NEWEST, STABLE, VERSIONS

__all__ = ["NEWEST", "STABLE", "VERSIONS", "Sandbox", "SandboxError"]
