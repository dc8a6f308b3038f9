import time

from fib import fib

started = time.perf_counter()
value = fib(28)
seconds = time.perf_counter() - started
assert value == 317811, f"fib(28) is {value}, not 317811"
print(f"seconds: {seconds:.6f}")
