"""The pure rules: planning, task transitions and budgets."""
