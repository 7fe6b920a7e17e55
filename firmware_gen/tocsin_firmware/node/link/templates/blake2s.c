/* Keyed BLAKE2s (RFC 7693), for a message of one block and a digest of TAG_BYTES. */

static const uint8_t link_key[32] ROM = { {{ link.key | join(", ") }} };
static const uint8_t blake_start[32] ROM = {
    0x67, 0xe6, 0x09, 0x6a, 0x85, 0xae, 0x67, 0xbb, 0x72, 0xf3, 0x6e, 0x3c, 0x3a, 0xf5, 0x4f, 0xa5,
    0x7f, 0x52, 0x0e, 0x51, 0x8c, 0x68, 0x05, 0x9b, 0xab, 0xd9, 0x83, 0x1f, 0x19, 0xcd, 0xe0, 0x5b,
};
/* The order in which each round takes the block's words, two to a byte. */
static const uint8_t blake_order[80] ROM = {
    0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef, 0xea, 0x48, 0x9f, 0xd6, 0x1c, 0x02, 0xb7, 0x53,
    0xb8, 0xc0, 0x52, 0xfd, 0xae, 0x36, 0x71, 0x94, 0x79, 0x31, 0xdc, 0xbe, 0x26, 0x5a, 0x40, 0xf8,
    0x90, 0x57, 0x24, 0xaf, 0xe1, 0xbc, 0x68, 0x3d, 0x2c, 0x6a, 0x0b, 0x83, 0x4d, 0x75, 0xfe, 0x19,
    0xc5, 0x1f, 0xed, 0x4a, 0x07, 0x63, 0x92, 0x8b, 0xdb, 0x7e, 0xc1, 0x39, 0x50, 0xf4, 0x86, 0x2a,
    0x6f, 0xe9, 0xb3, 0x08, 0xc2, 0xd7, 0x14, 0xa5, 0xa2, 0x84, 0x76, 0x15, 0xfb, 0x9e, 0x3c, 0xd0,
};

static OUTLINED uint32_t rom_word(const uint8_t *table, uint8_t at)
{
    uint32_t word = 0;
    uint8_t i;
    for (i = 4; i; i--) word = word << 8 | ROM_BYTE(table + 4 * at + i - 1);
    return word;
}

static OUTLINED uint32_t rotated(uint32_t word, uint8_t by) { return word >> by | word << (32 - by); }

static OUTLINED void compress(uint32_t *state, const uint32_t *block, uint8_t bytes_so_far, bool is_last)
{
    uint32_t v[16];
    uint8_t i;
    for (i = 0; i < 8; i++) v[i] = state[i], v[i + 8] = rom_word(blake_start, i);
    v[12] ^= bytes_so_far;
    if (is_last) v[14] = ~v[14];
    for (i = 0; i < 80; i++) { /* four columns, then four diagonals, ten times over */
        uint8_t words = ROM_BYTE(blake_order + i), column = i & 3, slant = i >> 2 & 1;
        uint32_t *a = v + column, *b = v + 4 + ((column + slant) & 3);
        uint32_t *c = v + 8 + ((column + 2 * slant) & 3), *d = v + 12 + ((column + 3 * slant) & 3);
        *a += *b + block[words >> 4], *d = rotated(*d ^ *a, 16);
        *c += *d, *b = rotated(*b ^ *c, 12);
        *a += *b + block[words & 15], *d = rotated(*d ^ *a, 8);
        *c += *d, *b = rotated(*b ^ *c, 7);
    }
    for (i = 0; i < 8; i++) state[i] ^= v[i] ^ v[i + 8];
}

static OUTLINED void make_tag(const uint8_t *message, uint8_t length, uint8_t *tag)
{
    uint32_t state[8], block[16];
    uint8_t i;
    for (i = 0; i < 8; i++) state[i] = rom_word(blake_start, i), block[i] = rom_word(link_key, i), block[i + 8] = 0;
    state[0] ^= 0x01010000ul | sizeof link_key << 8 | TAG_BYTES;
    compress(state, block, 64, false);
    for (i = 0; i < 8; i++) block[i] = 0;
    for (i = 0; i < length; i++) block[i / 4] |= (uint32_t)message[i] << i % 4 * 8;
    compress(state, block, (uint8_t)(64 + length), true);
    for (i = 0; i < TAG_BYTES; i++) tag[i] = (uint8_t)(state[i / 4] >> i % 4 * 8);
}
