"""The private clones in which runs work and are checked, and how work gets out of one."""
