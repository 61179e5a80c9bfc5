"""Reading the store, the locks and the run folders into a snapshot. Nothing here writes."""
