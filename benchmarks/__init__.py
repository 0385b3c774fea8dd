"""Scripts that measure sqldyno itself. docs/figures.md has their results."""
