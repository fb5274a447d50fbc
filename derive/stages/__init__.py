"""The stages of a derivation, one to a file."""
