"""From scored records to the chance of passing a threshold, however rare."""
