"""Records drawn from a model, and the tails of ln l estimated from them."""
