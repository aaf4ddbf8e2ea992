/* Input: a WAV file. Results: its samples by channel, from -1 to 1, and its rate. Parameters: how
   many channels and how many samples are wanted, or -1 for the file's own. */
#include <inttypes.h>

#include "program/kernel.h"

enum { PCM = 1, FLOAT = 3, A_LAW = 6, MU_LAW = 7, EXTENSIBLE = 0xFFFE };
#define UNKNOWN_SIZE UINT32_MAX

typedef struct {
    uint32_t encoding, channels, rate, width; /* a sample takes `width` bytes */
    const uint8_t *data;
    uint64_t size;
    bool is_big_endian;
} wav;

static inline uint32_t little(const uint8_t *at, int bytes) {
    uint32_t value = 0;
    while (bytes--) value = value << 8 | at[bytes];
    return value;
}

static inline uint64_t big(const uint8_t *at, int bytes) {
    uint64_t value = 0;
    while (bytes--) value = value << 8 | *at++;
    return value;
}

static uint32_t number(const wav *w, const uint8_t *at, int bytes) {
    return w->is_big_endian ? (uint32_t)big(at, bytes) : little(at, bytes);
}

static bool refuse(pl_error *error, const char *problem) {
    return pl_error_set(error, PL_DATA_ERROR, "cannot decode the WAV: %s", problem);
}

static bool read_format(wav *w, const uint8_t *at, uint64_t size, pl_error *error) {
    if (size < 16) return refuse(error, "its format chunk is cut short");
    w->encoding = number(w, at, 2);
    /* The encoding is then in a GUID's first field, of which writers swap two bytes or all four. */
    if (w->encoding == EXTENSIBLE && size >= 28)
        w->encoding = number(w, at + 24, 2) | number(w, at + 26, 2) * w->is_big_endian;
    w->channels = number(w, at + 2, 2);
    w->rate = number(w, at + 4, 4);
    w->width = w->channels ? number(w, at + 12, 2) / w->channels : 0;
    if (!w->width || w->width * w->channels != number(w, at + 12, 2) || w->rate > INT32_MAX ||
        number(w, at + 14, 2) > 8 * w->width)
        return refuse(error, "its format chunk is damaged");
    bool is_known = w->encoding == PCM ? w->width <= 4
                    : w->encoding == FLOAT
                        ? w->width == 4 || w->width == 8
                        : (w->encoding == A_LAW || w->encoding == MU_LAW) && w->width == 1;
    return is_known || pl_error_set(error, PL_DATA_ERROR,
                                    "cannot decode the WAV: its encoding is number %" PRIu32
                                    " in %" PRIu32 " bytes; convert it to PCM",
                                    w->encoding, w->width);
}

/* Some taggers put ID3 in front. Its size has 7 bits in each byte, and leaves out a footer. */
static size_t tag_size(const uint8_t *file, size_t size) {
    if (size < 10 || memcmp(file, "ID3", 3)) return 0;
    size_t length = 0;
    for (int i = 6; i < 10; i++) length = length << 7 | (file[i] & 0x7F);
    return PL_MIN(size, length + (file[5] & 0x10 ? 20 : 10));
}

/* An odd chunk is followed by a spare byte, which some writers leave out. */
static uint64_t next_chunk(const uint8_t *file, size_t size, uint64_t end, bool is_odd) {
    bool is_unpadded =
        end + 4 <= size && (!memcmp(file + end, "data", 4) || !memcmp(file + end, "fmt ", 4));
    return end + (is_odd && !is_unpadded);
}

static bool refuse_format(const uint8_t *file, size_t size, pl_error *error) {
    static const struct {
        size_t at;
        const char *magic, *name;
    } known[] = {{0, "fLaC", "FLAC"}, {0, "OggS", "Ogg"}, {0, "FORM", "AIFF"},
                 {0, ".snd", "AU"},   {4, "ftyp", "MP4"}, {0, "NIST", "SPHERE"}};
    const char *name = size >= 2 && file[0] == 0xFF && file[1] >= 0xE0 ? "MP3 or AAC" : NULL;
    for (size_t i = 0; size >= 8 && i < sizeof known / sizeof *known; i++)
        if (!memcmp(file + known[i].at, known[i].magic, 4)) name = known[i].name;
    if (!name) return refuse(error, "it does not start as a WAV file does");
    return pl_error_set(error, PL_DATA_ERROR,
                        "the file is %s, and not WAV; decode it with a library such as soundfile",
                        name);
}

static bool read_chunks(wav *w, const uint8_t *file, size_t size, pl_error *error) {
    size_t tag = tag_size(file, size);
    if (tag) file += tag, size -= tag;
    if (size < 12 || memcmp(file + 8, "WAVE", 4)) return refuse_format(file, size, error);
    w->is_big_endian = !memcmp(file, "RIFX", 4);
    if (!w->is_big_endian && memcmp(file, "RIFF", 4) && memcmp(file, "RF64", 4) &&
        memcmp(file, "BW64", 4))
        return refuse_format(file, size, error);
    uint64_t large_size = UNKNOWN_SIZE;
    for (uint64_t at = 12, length; at + 8 <= size && !(w->data && w->width);
         at = next_chunk(file, size, at + 8 + length, length % 2)) {
        const uint8_t *name = file + at, *body = name + 8;
        uint64_t left = size - at - 8;
        length = number(w, name + 4, 4);
        if (!memcmp(name, "ds64", 4) && PL_MIN(length, left) >= 16)
            memcpy(&large_size, body + 8, 8);
        if (!memcmp(name, "fmt ", 4) && !read_format(w, body, PL_MIN(length, left), error))
            return false;
        if (memcmp(name, "data", 4)) continue;
        /* A program that wrote to a pipe could not go back to fill in the sizes. */
        if (length == UNKNOWN_SIZE) length = large_size;
        bool is_open = length ? length > left && length >= 0x7FFF0000 && length <= UNKNOWN_SIZE
                              : number(w, file + 4, 4) <= at;
        if (is_open) length = left;
        if (length > left) return refuse(error, "the file is truncated");
        w->data = body;
        w->size = length;
    }
    return (w->data && w->width) || refuse(error, "it lacks its format or its data");
}

/* G.711 keeps a sign, a 3-bit exponent and a 4-bit mantissa, with some bits inverted. */
static int expanded(uint8_t code, bool is_mu_law) {
    code ^= is_mu_law ? 0xFF : 0xD5;
    int exponent = code >> 4 & 7, level = (code & 15) << 4 | 8;
    if (is_mu_law) level = ((level + 256) << exponent >> 1) - 132;
    else if (exponent) level = (level + 256) << (exponent - 1);
    return code & 0x80 ? -level : level;
}

static float big_endian_sample(const wav *w, const uint8_t *at) {
    uint64_t bits = big(at, (int)w->width);
    uint32_t low = (uint32_t)bits;
    if (w->encoding == PCM) return (float)(int32_t)(low << (32 - 8 * w->width)) * 0x1p-31f;
    float single;
    double wide;
    memcpy(&single, &low, 4);
    memcpy(&wide, &bits, 8);
    return w->width == 4 ? single : (float)wide;
}

#define CONVERT(VALUE) \
    for (int64_t i = 0; i < count; i++, at += step) into[i * stride] = (VALUE)

static void convert(const wav *w, const uint8_t *at, float *into, int64_t stride, int64_t count) {
    size_t step = w->width * w->channels;
    float single;
    double wide;
    if (w->is_big_endian && w->width > 1) CONVERT(big_endian_sample(w, at));
    else if (w->encoding == FLOAT && w->width == 4) CONVERT((memcpy(&single, at, 4), single));
    else if (w->encoding == FLOAT) CONVERT((memcpy(&wide, at, 8), (float)wide));
    else if (w->encoding != PCM) CONVERT((float)expanded(*at, w->encoding == MU_LAW) * 0x1p-15f);
    else if (w->width == 1) CONVERT((float)(*at - 128) * 0x1p-7f);
    else if (w->width == 2) CONVERT((float)(int16_t)little(at, 2) * 0x1p-15f);
    else if (w->width == 3) CONVERT((float)(int32_t)(little(at, 3) << 8) * 0x1p-31f);
    else CONVERT((float)(int32_t)little(at, 4) * 0x1p-31f);
}

static bool decode(pl_call *call, int64_t row) {
    const pl_item *file = pl_input_string(call, 0, row);
    wav w = {0};
    if (!read_chunks(&w, (const uint8_t *)file->data, file->size, call->error)) return false;
    int64_t own = (int64_t)(w.size / (w.width * w.channels));
    int64_t channels = call->params[0].i < 0 ? w.channels : call->params[0].i;
    int64_t samples = call->params[1].i < 0 ? own : call->params[1].i, kept = PL_MIN(own, samples);
    float *into = pl_output(call, 0, row, (int64_t[]){samples, channels});
    int32_t *rate = into ? pl_output(call, 1, row, NULL) : NULL;
    if (!rate) return false;
    *rate = (int32_t)w.rate;
    for (int64_t channel = 0; kept && channel < channels; channel++)
        convert(&w, w.data + PL_MIN(channel, w.channels - 1) * w.width, into + channel, channels,
                kept);
    memset(into + kept * channels, 0, (size_t)((samples - kept) * channels) * sizeof *into);
    return true;
}

PL_KERNEL(decode_wav) {
    PL_EACH_ROW(call, row)
        if (!decode(call, row)) pl_fall_back(call, row);
}
