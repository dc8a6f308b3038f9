count: main.o primes.o
	$(CC) -o $@ $^ -lm
