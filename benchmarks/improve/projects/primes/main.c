#include <stdio.h>

int is_prime(int n);

int main(void) {
    int count = 0;
    for (int n = 0; n < 40000; n++) count += is_prime(n);
    printf("%d primes, and there should be 4203\n", count);
    return count != 4203;
}
