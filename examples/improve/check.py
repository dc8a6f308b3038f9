from fib import fib

for n, expected in [(0, 0), (1, 1), (2, 1), (3, 2), (10, 55), (20, 6765)]:
    assert fib(n) == expected, f"fib({n}) is {fib(n)}, not {expected}"
