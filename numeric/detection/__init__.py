"""The distributions behind the cases of Part II, to full relative accuracy in both tails."""
