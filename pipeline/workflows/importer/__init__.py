"""`import` and `convert`: taking in other tools' results and configuration."""
