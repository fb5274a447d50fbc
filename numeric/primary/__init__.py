"""The primary processor: from rows of data to statistics."""
