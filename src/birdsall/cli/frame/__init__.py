"""What the commands share: options, models, data and output."""
