"""What the commands share: options, models and output."""
