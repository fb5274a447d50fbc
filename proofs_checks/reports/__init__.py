"""The 1968 and 1953 reports, equation by equation."""
