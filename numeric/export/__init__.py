"""Standalone kernels: the same programs and error rules, printed in another language."""
