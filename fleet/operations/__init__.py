"""What the operator can do, whether by a command or a button. Each function returns the sentences to show them."""
