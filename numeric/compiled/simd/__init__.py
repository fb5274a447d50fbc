"""What kernels are written in: vector arithmetic, memory and loops. Nothing here knows of statistics."""
