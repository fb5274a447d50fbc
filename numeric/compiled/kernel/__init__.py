"""What a kernel does, written as the Python that traces it."""
