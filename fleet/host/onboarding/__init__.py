"""What `init` needs to make a fleet file that works: which repos there are, and how each is built and tested."""
