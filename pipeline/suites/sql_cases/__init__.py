"""What the suites that are a folder of SQL files share."""
