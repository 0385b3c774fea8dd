"""What the commands share: flags, parsing, printing, and the way to a host."""
