"""What `check` must establish about a derivation, and how each thing is tried."""
