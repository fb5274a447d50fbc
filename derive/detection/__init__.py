"""Peterson and Birdsall's Part II: each ensemble's likelihood ratio, its laws and its ROC."""
