"""The C99 target: one file that needs only libm, and serves as its own header."""
