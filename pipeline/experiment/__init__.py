"""Flags and TOML in; one validated, frozen plan out."""
