"""Statistics without their data: in files, from a published summary, or taken for another model."""
