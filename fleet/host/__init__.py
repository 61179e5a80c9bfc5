"""What concerns this machine: its service, skills, disk space and diagnosis."""
