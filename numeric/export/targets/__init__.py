"""One printer for each language, with the support code that it copies from."""
