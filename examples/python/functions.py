"""Runs a command and some functions in containers.

pip install ./clients/python
python examples/python/functions.py
"""

import heddle


def count_primes(start, stop):
    return sum(n > 1 and all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(start, stop))


print(heddle.Client().submit(["echo", "hi"], count=2).check().logs(), end="")

with heddle.Executor(cpu=1, memory="128Mi") as executor:
    counts = executor.map(lambda start: count_primes(start, start + 2500), range(0, 10_000, 2500))
    print(sum(counts), "primes below 10000")

    try:
        executor.submit(lambda: 1 / 0).result()
    except ZeroDivisionError as error:
        print("ZeroDivisionError:", error)
