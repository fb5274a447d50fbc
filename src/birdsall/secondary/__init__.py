"""What a posterior does with its statistics: densities, summaries of the unknowns, new priors, files."""
