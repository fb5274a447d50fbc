"""Any density given by a formula: its marginals, moments, quantiles and random draws."""
