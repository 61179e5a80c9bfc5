"""The read side: `status`, `why`, `report` and notifications."""
