"""Everything that uses git: checkouts, remotes, runs' clones, saved work, and screening before a push."""
