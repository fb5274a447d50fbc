"""From a model and a scene to whole records."""
