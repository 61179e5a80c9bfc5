"""Telling a person what needs them, by chat, mail or push."""
