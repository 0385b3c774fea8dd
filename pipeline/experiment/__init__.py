"""From flags, a TOML file or a bundle to one plan."""
