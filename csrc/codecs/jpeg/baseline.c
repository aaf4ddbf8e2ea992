#include "codecs/jpeg/baseline.h"

#include <string.h>

enum { SOF0 = 0xC0, SOF1, DHT = 0xC4, SOS = 0xDA, DQT, DRI = 0xDD, APP0 = 0xE0, COM = 0xFE };
enum { APP14 = APP0 + 14, APP15, TABLES = 4, LONGEST_SIDE = 65500, YCBCR = 1 };

typedef struct {
    pl_baseline *jpeg;
    const uint8_t *frame; /* three bytes for each component: id, sampling, quantisers */
    const uint8_t *quantisers[TABLES], *codes[2][TABLES];
    bool has_jfif;
    int adobe_transform; /* -1 without that marker */
} headers;

static int64_t big_endian(const uint8_t *at) { return at[0] << 8 | at[1]; }

static bool read_frame(headers *h, const uint8_t *at, size_t size) {
    pl_baseline *jpeg = h->jpeg;
    if (h->frame || size < 6 || at[0] != 8 || size != 6 + 3 * (size_t)at[5]) return false;
    jpeg->height = big_endian(at + 1), jpeg->width = big_endian(at + 3);
    jpeg->components = at[5];
    h->frame = at + 6;
    if (PL_MIN(jpeg->height, jpeg->width) < 1 || PL_MAX(jpeg->height, jpeg->width) > LONGEST_SIDE)
        return false;
    if (jpeg->components == 1) {
        jpeg->across = jpeg->down = 1;
        return h->frame[1] == 0x11 || h->frame[1] == 0x22;
    }
    if (jpeg->components != 3 || h->frame[4] != 0x11 || h->frame[7] != 0x11) return false;
    jpeg->across = h->frame[1] >> 4, jpeg->down = h->frame[1] & 15;
    /* libjpeg upsamples very narrow images in another way. */
    return h->frame[1] == 0x11 || ((h->frame[1] == 0x21 || h->frame[1] == 0x22) && jpeg->width > 4);
}

static bool read_quantisers(headers *h, const uint8_t *at, size_t size) {
    for (; size >= 65 && *at < TABLES; at += 65, size -= 65) h->quantisers[*at] = at + 1;
    return !size;
}

static bool read_codes(headers *h, const uint8_t *at, size_t size) {
    while (size > 16) {
        size_t own = 1 + pl_codes_size(at + 1);
        if (own > size || own > 17 + 256 || (*at & ~0x13)) return false;
        h->codes[*at >> 4][*at & 3] = at + 1;
        at += own, size -= own;
    }
    return !size;
}

/* libjpeg's rule for a file of three components. */
static bool is_ycbcr(const headers *h) {
    if (h->has_jfif) return true;
    if (h->adobe_transform >= 0) return h->adobe_transform == YCBCR;
    return h->frame[0] == 1 && h->frame[3] == 2 && h->frame[6] == 3;
}

static bool read_scan(headers *h, const uint8_t *at, size_t size) {
    pl_baseline *jpeg = h->jpeg;
    const uint8_t *frame = h->frame;
    if (!frame || size != 4 + 2 * (size_t)jpeg->components || *at != jpeg->components ||
        memcmp(at + size - 3, "\0\x3F\0", 3))
        return false;
    if (jpeg->components == 3 &&
        (!is_ycbcr(h) || frame[0] == frame[3] || frame[0] == frame[6] || frame[3] == frame[6]))
        return false;
    for (int i = 0; i < jpeg->components; i++, frame += 3) {
        pl_component *component = jpeg->component + i;
        uint8_t id = at[1 + 2 * i], tables = at[2 + 2 * i];
        if (id != frame[0] || (tables & ~0x33) || frame[2] >= TABLES || !h->quantisers[frame[2]])
            return false;
        for (int k = 0; k < 64; k++) component->quantisers[k] = h->quantisers[frame[2]][k];
        component->dc_codes = h->codes[0][tables >> 4];
        component->ac_codes = h->codes[1][tables & 3];
        if (!component->dc_codes || !component->ac_codes) return false;
    }
    jpeg->scan = at + size;
    return true;
}

static bool read_segment(headers *h, int marker, const uint8_t *at, size_t size) {
    switch (marker) {
    case SOF0:
    case SOF1: return read_frame(h, at, size);
    case DQT: return read_quantisers(h, at, size);
    case DHT: return read_codes(h, at, size);
    case SOS: return read_scan(h, at, size);
    case DRI: h->jpeg->restart_interval = size == 2 ? big_endian(at) : 0; return size == 2;
    case APP0: h->has_jfif |= size >= 14 && !memcmp(at, "JFIF", 5); return true;
    case APP14:
        if (size >= 12 && !memcmp(at, "Adobe", 5)) h->adobe_transform = at[11];
        return true;
    default: return marker == COM || (marker > APP0 && marker <= APP15);
    }
}

bool pl_baseline_read(pl_baseline *jpeg, const uint8_t *data, size_t size) {
    headers h = {.jpeg = jpeg, .adobe_transform = -1};
    jpeg->scan = NULL, jpeg->end = data + size, jpeg->restart_interval = 0;
    if (size < 2 || memcmp(data, "\xFF\xD8", 2)) return false;
    for (const uint8_t *at = data + 2; !jpeg->scan;) {
        if (jpeg->end - at < 4 || *at != 0xFF) return false;
        int64_t length = big_endian(at + 2);
        if (length < 2 || length > jpeg->end - at - 2) return false;
        if (!read_segment(&h, at[1], at + 4, (size_t)length - 2)) return false;
        at += 2 + length;
    }
    return true;
}
