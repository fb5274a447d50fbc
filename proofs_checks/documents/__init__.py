"""A checked derivation on paper: certificates for machines, and reports for referees."""
