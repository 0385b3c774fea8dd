"""`bisect` and `history`: one plan, applied to the commits of one repository."""
