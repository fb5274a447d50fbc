"""Arrays and complex numbers as a user writes them, and as they are printed."""
