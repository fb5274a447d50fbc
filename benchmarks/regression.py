"""Regression on a million rows and 50 columns, evidence included, against XᵀX alone and against lstsq."""

import time

import numpy as np
from timing import best_time, print_table

import birdsall

ROWS, COLUMNS = 10**6, 50


def settled_time(job):
    time.sleep(0.3)  # BLAS's threads spin for a while after a call, and would slow whoever comes next
    return best_time(job, budget=1.5)


def main():
    source, model = np.random.default_rng(0), birdsall.load("linear-regression")
    x = source.normal(size=(ROWS, COLUMNS))
    y = x @ source.normal(size=COLUMNS) + source.normal(size=ROWS)
    ours = settled_time(lambda: model.fit({"x": x, "y": y}).log_evidence)
    gram, lstsq = settled_time(lambda: x.T @ x), settled_time(lambda: np.linalg.lstsq(x, y))
    wide, wide_y = source.normal(size=(10**4, 500)), source.normal(size=10**4)
    large = settled_time(lambda: model.fit({"x": wide, "y": wide_y}).log_evidence)
    x += 1e9
    offset = settled_time(lambda: model.fit({"x": x, "y": y}).log_evidence)
    rows = [
        ("birdsall: fit and evidence", ours, "1"),
        ("`X.T @ X` alone", gram, f"{ours / gram:.2f} (at most 1.5)"),
        ("`numpy.linalg.lstsq`", lstsq, f"{ours / lstsq:.2f} (at most 0.5)"),
        ("birdsall, with columns offset by 10⁹ (exact sums)", offset, ""),
        ("birdsall, on 10⁴ rows and 500 columns", large, ""),
    ]
    header = ("10⁶ rows, 50 columns", "seconds", "birdsall's time over this")
    print_table(header, ((name, f"{seconds:.3f}", ratio) for name, seconds, ratio in rows))


if __name__ == "__main__":
    main()
