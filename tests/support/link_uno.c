/* Runs the Gauge sketch on an Uno under simavr, one second for each line of input:
   "MILLIVOLTS TIPS IS_LIFTED HEX", for A0, the bucket on pin 2, the float switch on pin 3 and the
   radio. Each is answered with ">" and the hex of whatever the board sent. */
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>

enum { HZ = 16000000 };
static avr_t *avr;

static void on_byte(struct avr_irq_t *irq, uint32_t byte, void *unused) { printf("%02x", byte); }

static void run_to(uint64_t cycle)
{
    while (avr->cycle < cycle)
        if (avr_run(avr) == cpu_Crashed) exit(2);
}

static void set_pins(int bucket, int float_switch)
{
    avr_ioport_external_t driven = {.name = 'D', .mask = 12, .value = bucket << 2 | float_switch << 3};
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &driven);
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2), bucket);
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 3), float_switch);
}

int main(int count, char **words)
{
    static elf_firmware_t firmware;
    unsigned millivolts, tips, is_lifted, byte, at, flags = 0;
    uint64_t second = 0;
    char hex[1024];
    if (elf_read_firmware(words[1], &firmware)) return 1;
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    firmware.frequency = HZ, firmware.vcc = firmware.avcc = firmware.aref = 5000;
    avr_load_firmware(avr, &firmware);
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, 0);
    while (scanf("%u %u %u %1023s", &millivolts, &tips, &is_lifted, hex) == 4) {
        printf(">");
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), millivolts);
        for (at = 0; sscanf(hex + at, "%2x", &byte) == 1; at += 2)
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
        set_pins(!tips, is_lifted);
        run_to(second * HZ + HZ / 10);
        set_pins(1, is_lifted);
        run_to(++second * HZ);
        puts(""), fflush(stdout);
    }
    return 0;
}
