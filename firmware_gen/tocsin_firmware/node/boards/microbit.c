/* BBC micro:bit V1 (nRF51822). Ring 0 is the alarm, ring 1 takes readings, and ring 2 gives status. */
#define UART_IRQ 2
#define UART(offset) REGISTER(0x40002000u + (offset))
#define TIMER(offset) REGISTER(0x40008000u + (offset))
#define GPIO(offset) REGISTER(0x50000000u + (offset))
enum { ALARM_PIN = 3, RX_PIN = 2, TX_PIN = 1 };

static void board_begin(void)
{
    REGISTER(0x40000000u) = 1;                       /* start the crystal */
    GPIO(0x508) = 1u << TX_PIN;                      /* OUTSET */
    GPIO(0x518) = 1u << TX_PIN | 1u << ALARM_PIN;    /* DIRSET */
    GPIO(0x700 + 4 * RX_PIN) = 3u << 2;              /* PIN_CNF: an input, pulled up */
    TIMER(0x508) = 3, TIMER(0x510) = 4, TIMER(0) = 1; /* 32 bits at 1 MHz; start */
    UART(0x50c) = TX_PIN, UART(0x514) = RX_PIN;      /* only while the UART is off */
    UART(0x500) = 4;                                 /* ENABLE */
    UART(0x524) = (uint32_t)((((uint64_t)BAUD << 32) / 16000000 + 0x800) & ~0xfffu);
    UART(0x304) = 1u << 2;                           /* INTENSET: RXDRDY */
    UART(0) = 1, UART(8) = 1;                        /* STARTRX, STARTTX */
}

static uint32_t board_ms_passed(void)
{
    static uint32_t counted;
    uint32_t passed;
    TIMER(0x040) = 1; /* CAPTURE */
    passed = (TIMER(0x540) - counted) / 1000;
    counted += passed * 1000;
    return passed;
}

static int board_read(void)
{
    uint32_t errors = UART(0x480), byte;
    if (!UART(0x108)) return NO_BYTE;
    UART(0x108) = 0, UART(0x480) = errors;
    byte = UART(0x518);
    return errors ? BAD_BYTE : (uint8_t)byte;
}

static void board_write(uint8_t byte)
{
    UART(0x11c) = 0, UART(0x51c) = byte;
    while (!UART(0x11c)) {}
}

static void board_set_alarm(bool on) { GPIO(on ? 0x508 : 0x50c) = 1u << ALARM_PIN; }
