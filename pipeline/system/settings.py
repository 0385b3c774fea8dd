"""sqldyno.toml: the working folder's, laid over the one in the user's config folder."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Self

import platformdirs
from pydantic import AfterValidator, Field, model_validator

from pipeline.system import paths, tomlfile

_OWN_SBATCH_OPTIONS = (
    *("--array", "--chdir", "--error", "--exclusive", "--export", "--nodes", "--output"),
    *("--oversubscribe", "--wait", "--wrap"),
)


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("give one line of text, or leave the key out")
    return text


def _one_address(text: str) -> str:
    if (address := ipaddress.ip_address(text.strip())).is_unspecified:
        raise ValueError("give one address of the measuring machine, and not all of them")
    return str(address)


Line = Annotated[str, AfterValidator(_one_line)]


class SourceSetting(tomlfile.Strict):
    url: str
    sha256: str | None = None


class HostSetting(tomlfile.Strict):
    ssh: Line
    ssh_config: Line | None = None
    # Paths on the host: its Python, and what SQLDYNO_HOME and SQLDYNO_CACHE would say there.
    python: Line | None = None
    home: Line | None = None
    cache: Line | None = None
    # How long a cut connection is tried again before the command leaves the job to itself.
    reconnect_seconds: Annotated[float, Field(ge=0)] = 600
    # As a client host: the address of the measuring machine to which it sends its load.
    server_address: Annotated[str, AfterValidator(_one_address)] | None = None
    slurm: bool = False
    parts: Annotated[int, Field(ge=1, le=1000)] = 1
    sbatch: tuple[Line, ...] = ()

    @model_validator(mode="after")
    def _check_slurm(self) -> Self:
        if not self.slurm and (self.parts > 1 or self.sbatch):
            raise ValueError("`parts` and `sbatch` are for a Slurm login node; add slurm = true")
        for option in self.sbatch:
            if not re.fullmatch(r"--\w[\w-]*(=.*)?", option):
                raise ValueError(f"write the sbatch option '{option}' as --NAME or --NAME=VALUE")
            if option.partition("=")[0] in _OWN_SBATCH_OPTIONS:
                raise ValueError(f"leave out the sbatch option '{option}'; sqldyno decides that")
        if self.slurm and not self.cache:
            # In a shared home, one node would sweep away the scratch folders of another.
            raise ValueError('Slurm needs `cache`, a folder on each node\'s own disk: "/tmp/NAME"')
        return self


class Settings(tomlfile.Strict):
    default_source: str | None = None
    sources: dict[str, SourceSetting] = {}  # noqa: RUF012 - pydantic copies defaults
    hosts: dict[str, HostSetting] = {}  # noqa: RUF012


def load() -> Settings:
    """Relative paths in a file count from that file's folder."""
    default_source, sources, hosts = None, {}, {}
    for folder in (platformdirs.user_config_path("sqldyno"), Path.cwd()):
        if (path := folder / "sqldyno.toml").exists():
            found = tomlfile.load(Settings, path)
            for name, source in found.sources.items():
                sources[name] = source.model_copy(update={"url": _anchored(source.url, folder)})
            for name, host in found.hosts.items():
                config = host.ssh_config and str(folder / paths.expand(host.ssh_config))
                hosts[name] = host.model_copy(update={"ssh_config": config})
            if (default := found.default_source) is not None:
                is_path = "/" in default and default not in sources
                default_source = _anchored(default, folder) if is_path else default
    return Settings(default_source=default_source, sources=sources, hosts=hosts)


def _anchored(url: str, folder: Path) -> str:
    path = folder / paths.expand(url)
    return str(path) if path.exists() else url
