"""Pure parsers and writers of other tools' files."""
