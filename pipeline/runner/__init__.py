"""From a plan to a run. Every job that measures goes through here."""
