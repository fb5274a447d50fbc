"""Records are drawn (`records`), given their ln l (`scores`), and counted against thresholds (`estimates`)."""
