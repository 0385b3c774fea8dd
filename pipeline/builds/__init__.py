"""A tree and a profile to a cached, verified installation."""

from pipeline.builds.builder import build, estimate
from pipeline.builds.cache import Build, at, latest, load, remember
from pipeline.builds.job import BuildError
from pipeline.builds.processor import check as check_processor
from pipeline.builds.profiles import DEFAULT_PROFILE, Profile, load_profile

__all__ = [
    "DEFAULT_PROFILE",
    "Build",
    "BuildError",
    "Profile",
    "at",
    "build",
    "check_processor",
    "estimate",
    "latest",
    "load",
    "load_profile",
    "remember",
]
