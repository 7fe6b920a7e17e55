/* Drives tocsin_link.c on this machine. A line is "SECOND ALARM IS_READ LEVEL RAIN", or "0 HEX" for
   bytes from the radio. Each is answered with ">" and the hex of whatever the node sent. */
#include <stdio.h>
#include "tocsin_link.h"

#define START_MS (0u - 9000000u) /* so that the count wraps on the way */

static void put(uint8_t byte) { printf("%02x", byte); }

int main(void)
{
    unsigned second, alarm, is_read, byte, at;
    float level, rain;
    char hex[1024];
    tocsin_link_begin(START_MS);
    while (scanf("%u", &second) == 1) {
        printf(">");
        if (!second && scanf("%1023s", hex) == 1) {
            for (at = 0; sscanf(hex + at, "%2x", &byte) == 1; at += 2) tocsin_link_receive((uint8_t)byte);
        } else if (scanf("%u %u %f %f", &alarm, &is_read, &level, &rain) == 4) {
            tocsin_link_tick(START_MS + 1000 * second, NULL);
            if (is_read) tocsin_link_push(TOCSIN_LINK_CHANNEL_LEVEL_M, level);
            if (is_read) tocsin_link_push(TOCSIN_LINK_CHANNEL_RAIN_MM, rain);
            tocsin_link_set_alarm(TOCSIN_LINK_ALARM_HIGH, (enum tocsin_link_state)alarm);
            tocsin_link_tick(START_MS + 1000 * second, put);
        }
        puts(""), fflush(stdout);
    }
    return 0;
}
