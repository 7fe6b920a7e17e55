/* STM32F405 or F407, on its own 16 MHz oscillator. PA8 is the alarm; USART1 takes readings on PA10
   and gives status on PB6. The usual PA9 has the USB supply's capacitor on it, on a Discovery board. */
#define UART_IRQ 37
#define RCC(offset) REGISTER(0x40023800u + (offset))
#define GPIOA(offset) REGISTER(0x40020000u + (offset))
#define GPIOB(offset) REGISTER(0x40020400u + (offset))
#define USART(offset) REGISTER(0x40011000u + (offset))
#define SYSTICK(offset) REGISTER(0xe000e010u + (offset))

static void board_begin(void)
{
    RCC(0x30) |= 3u, RCC(0x44) |= 1u << 4; /* clocks for GPIOA, GPIOB and USART1 */
    (void)RCC(0x44);                       /* they take two cycles to start */
    GPIOA(0x24) |= 7u << 8;                /* AFRH: PA10 is USART1's */
    GPIOA(0x0c) |= 1u << 20;               /* PUPDR: pull it up */
    GPIOA(0x00) |= 1u << 16 | 2u << 20;    /* MODER: PA8 and PA10 */
    GPIOB(0x20) |= 7u << 24;               /* AFRL: PB6 is USART1's */
    GPIOB(0x00) |= 2u << 12;               /* MODER */
    USART(0x08) = (16000000 + BAUD / 2) / BAUD;
    USART(0x0c) = 1u << 13 | 1u << 5 | 1u << 3 | 1u << 2; /* UE, RXNEIE, TE, RE */
    SYSTICK(4) = 0xffffff, SYSTICK(8) = 0, SYSTICK(0) = 1; /* 2 MHz, so it wraps every 8 s */
}

static uint32_t board_ms_passed(void)
{
    static uint32_t counted;
    uint32_t passed = ((counted - SYSTICK(8)) & 0xffffff) / 2000;
    counted -= passed * 2000;
    return passed;
}

static int board_read(void)
{
    uint32_t status = USART(0x00), byte;
    if (!(status & (1u << 5 | 1u << 3))) return NO_BYTE; /* RXNE, ORE */
    byte = USART(0x04);
    return status & 15 ? BAD_BYTE : (uint8_t)byte;
}

static void board_write(uint8_t byte)
{
    while (!(USART(0x00) & 1u << 7)) {}
    USART(0x04) = byte;
}

static void board_set_alarm(bool on) { GPIOA(0x18) = 1u << (on ? 8 : 24); }
