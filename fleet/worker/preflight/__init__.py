"""What the worker and `doctor` find out before an agent is started, because its run would not show it."""
