"""sqldyno.toml: the working folder's, laid over the one in the user's config folder."""

from pathlib import Path

import platformdirs

from pipeline.system import paths, tomlfile


class SourceSetting(tomlfile.Strict):
    url: str
    sha256: str | None = None


class HostSetting(tomlfile.Strict):
    ssh: str
    ssh_config: str | None = None


class Settings(tomlfile.Strict):
    default_source: str | None = None
    sources: dict[str, SourceSetting] = {}  # noqa: RUF012 - pydantic copies defaults
    # Checked, so that a shared file is valid here, but no task reads it.
    hosts: dict[str, HostSetting] = {}  # noqa: RUF012


def load() -> Settings:
    """Relative paths in a file count from that file's folder."""
    default_source, sources = None, {}
    for folder in (platformdirs.user_config_path("sqldyno"), Path.cwd()):
        if (path := folder / "sqldyno.toml").exists():
            found = tomlfile.load(Settings, path)
            for name, source in found.sources.items():
                sources[name] = source.model_copy(update={"url": _anchored(source.url, folder)})
            if (default := found.default_source) is not None:
                is_path = "/" in default and default not in sources
                default_source = _anchored(default, folder) if is_path else default
    return Settings(default_source=default_source, sources=sources)


def _anchored(url: str, folder: Path) -> str:
    path = folder / paths.expand(url)
    return str(path) if path.exists() else url
