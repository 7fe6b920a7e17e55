/* A node on this machine. "@N" at the start of a line lets time pass, a quarter of a second at a
   time, until the millisecond counter reads N. Each row of features is printed as "#row" and bits. */
#include <stdio.h>
#include <string.h>

static void trace(const void *row, size_t size)
{
    unsigned long long bits;
    printf("#row");
    for (size_t at = 0; at < size; at += 8) memcpy(&bits, (const char *)row + at, 8), printf(" %016llx", bits);
    printf("\n");
}

#define TOCSIN_TRACE(row, count) trace(row, 8 * (count))
#include "tocsin_node.c"

static void put(uint8_t byte) { putchar(byte); }

int main(void)
{
    uint32_t ms = 0, until;
    int byte;
    if (!TOCSIN_SIMULATED && scanf("@%u\n", &ms) != 1) return 1;
    tocsin_node_begin(ms);
    while ((byte = getchar()) != EOF) {
        if (!TOCSIN_SIMULATED && byte == '@' && scanf("%u\n", &until) == 1) {
            while (until - ms > 250) if (tocsin_node_tick(ms += 250)) tocsin_node_write_status(put);
            ms = until;
        } else if (tocsin_node_receive((uint8_t)byte, ms)) {
            tocsin_node_write_status(put);
        }
    }
    return 0;
}
