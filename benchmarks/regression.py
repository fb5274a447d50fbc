"""Regression on 10^6 rows and 50 columns, evidence included, against forming XᵀX alone and against lstsq."""

ROWS, COLUMNS = 10**6, 50
