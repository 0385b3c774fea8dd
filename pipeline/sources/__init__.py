"""A repository, archive or folder in; a tree with an identity out."""
