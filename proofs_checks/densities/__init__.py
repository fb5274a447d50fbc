"""Whether a model's density and prior are what they claim: never negative, and of the right mass."""
