/* Runs an Arduino Uno's program under simavr: uno ELF [SECONDS [START_MS ADDRESS]].
   Input goes to its serial port, and its output comes back, with "#pin" and "#stack" lines.
   With no SECONDS, bytes come quickly, and each line waits for its answer. With them, bytes come at
   9600 baud, a line "@N" waits until second N, and millis() at ADDRESS begins at START_MS. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HZ = 16000000, PAINT = 0xa5 };
static avr_t *avr;
static int lines, in_line, pin, shown_pin;

static void on_byte(struct avr_irq_t *irq, uint32_t byte, void *unused)
{
    putchar(byte);
    in_line = byte != '\n', lines += !in_line;
}

static void on_pin(struct avr_irq_t *irq, uint32_t level, void *unused) { pin = level; }

static int stack_top(void) { return avr->data[R_SPH] << 8 | avr->data[R_SPL]; }

static void run(uint64_t cycles)
{
    for (cycles += avr->cycle; avr->cycle < cycles;) {
        if (avr_run(avr) == cpu_Crashed) exit(2);
        if (pin != shown_pin && !in_line) printf("#pin %d %.3f\n", shown_pin = pin, avr->cycle / (double)HZ);
    }
}

int main(int count, char **words)
{
    static elf_firmware_t firmware;
    uint32_t flags = 0;
    int byte, lowest, heap, idle_top;
    avr_irq_t *input;
    if (elf_read_firmware(words[1], &firmware)) return 1;
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    firmware.frequency = HZ;
    avr_load_firmware(avr, &firmware);
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, 0);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), 0), on_pin, 0); /* pin 8 */
    input = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT);
    heap = 0x100 + firmware.datasize + firmware.bsssize;
    memset(avr->data + heap, PAINT, avr->ramend + 1 - heap);
    if (count > 4) {
        uint32_t start = strtoul(words[3], 0, 0);
        while (!avr->sreg[S_I]) avr_run(avr); /* memory has been cleared, and setup() is to come */
        memcpy(avr->data + (strtoul(words[4], 0, 16) & 0xffff), &start, 4);
    }
    run(HZ / 100);
    idle_top = stack_top() - 12; /* while it works on a line, its stack is mostly deeper */
    while ((byte = getchar()) != EOF) {
        double second;
        if (count > 2 && byte == '@' && scanf("%lf", &second) == 1 && getchar()) {
            if (second * HZ > avr->cycle) run(second * HZ - avr->cycle);
            continue;
        }
        avr_raise_irq(input, byte);
        run(count > 2 ? HZ / 870 : 2000);
        if (count == 2 && byte == '\n') { /* until it answers, or plainly will not */
            int before = lines, idle = 0;
            while (lines == before && idle < 30) run(1000), idle = stack_top() < idle_top ? 0 : idle + 1;
        }
    }
    run(count > 2 ? atof(words[2]) * HZ - avr->cycle : HZ / 4);
    for (lowest = heap; avr->data[lowest] == PAINT;) lowest++;
    printf("\n#stack %d\n", avr->ramend + 1 - lowest);
    return 0;
}
