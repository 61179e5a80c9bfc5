"""The proxy through which a command in a sandbox reaches the hosts that it was given, and no others."""
