"""Running the fleet unattended, under systemd, launchd or cron."""
