"""Running commands where they reach only their own clone, the toolchains and the hosts that they were given."""
