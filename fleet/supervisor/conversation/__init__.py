"""Talking with people on the forge: their commands, the agent's questions, and the answers."""
