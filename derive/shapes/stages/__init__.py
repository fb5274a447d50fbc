"""What each stage of the derivation does with arrays."""
