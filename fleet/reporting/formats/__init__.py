"""Status and reports as JSON and as text, for the commands and the web pages alike."""
