import random
import time

from repeats import without_repeats

generator = random.Random(0)
words = [f"w{generator.randrange(4000)}" for _ in range(8000)]
expected = list(dict.fromkeys(words))
started = time.perf_counter()
kept = without_repeats(words)
seconds = time.perf_counter() - started
assert kept == expected, "the result is not a list of the words in their first order"
print(f"seconds: {seconds:.6f}")
