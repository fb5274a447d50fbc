"""The sums over rows that hold arrays. Most are sums of outer products, and so blocks of a Gram matrix."""
