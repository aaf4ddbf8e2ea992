/* Pillow's changes of colour, on contiguous uint8 images of one channel or three. */
#include <math.h>

#include "base/cpu.h"
#include "program/kernel.h"

/* torchvision's numbers for them. */
enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, CHANGES };

#define PLANES uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue

PL_INLINE int32_t grey_of(int32_t r, int32_t g, int32_t b) {
    return (r * 19595 + g * 38470 + b * 7471 + 0x8000) >> 16;
}

PL_INLINE uint8_t blended(int32_t base, int32_t level, float factor) {
    int32_t result = (int32_t)((float)base + factor * (float)(level - base));
    return (uint8_t)PL_MIN(PL_MAX(result, 0), 255);
}

PL_INLINE void blend_with_level(uint8_t *levels, int64_t count, int32_t base, float factor) {
    for (int64_t i = 0; i < count; i++) levels[i] = blended(base, levels[i], factor);
}

PL_INLINE void blend_with_grey(PLANES, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++) {
        int32_t grey = grey_of(red[i], green[i], blue[i]);
        red[i] = blended(grey, red[i], factor);
        green[i] = blended(grey, green[i], factor);
        blue[i] = blended(grey, blue[i], factor);
    }
}

PL_INLINE int32_t mean_grey(const uint8_t *red, const uint8_t *green, const uint8_t *blue,
                            int64_t count) {
    enum { RUN = 1 << 16 };
    int64_t total = 0;
    for (int64_t start = 0; start < count; start += RUN) {
        int32_t sum = 0;
        for (int64_t i = start, end = PL_MIN(count, start + RUN); i < end; i++)
            sum += grey_of(red[i], green[i], blue[i]);
        total += sum;
    }
    return (int32_t)((double)total / (double)count + 0.5);
}

/* To 8-bit HSV and back. Each step has Pillow's precision, since a level may hang on its last bit.
   The steps are separate loops, which keeps their vectors in registers. */
PL_INLINE void shift_hue(PLANES, int count, int32_t shift, float *restrict sixths,
                         float *restrict shares, int32_t *restrict values) {
    for (int i = 0; i < count; i++) {
        int32_t r = red[i], g = green[i], b = blue[i];
        int32_t high = PL_MAX(PL_MAX(r, g), b), low = PL_MIN(PL_MIN(r, g), b);
        int32_t before = r == high ? b : g == high ? r : g, after = r + g + b - high - before;
        /* The hue is near a secondary colour, to one side or the other of the largest primary. */
        float side = after == low ? -1.f : 1.f, primary = r == high ? 0.f : g == high ? 2.f : 4.f;
        float fall = (float)(high - PL_MAX(before, after)) / (float)PL_MAX(high - low, 1);
        sixths[i] = primary + side - side * fall;
        shares[i] = (float)(high - low) / (float)PL_MAX(high, 1);
        values[i] = high;
    }
    for (int i = 0; i < count; i++) {
        double turns = sixths[i] / 6.0 + 1;
        int32_t hue = ((int32_t)((float)(turns - (int32_t)turns) * 255.0) + shift) & 255;
        sixths[i] = (float)(hue * 6);
        shares[i] = (float)(int32_t)(shares[i] * 255.0) / 255;
    }
    for (int i = 0; i < count; i++) {
        int32_t sector = (int32_t)((sixths[i] + 0.5f) * (1.f / 255)), high = values[i];
        float rest = (sixths[i] - (float)(sector * 255)) / 255, share = shares[i];
        /* In an odd sector the middle channel falls, and in an even one it rises. */
        float falling = sector & 1 ? share * rest : share, risen = sector & 1 ? 0 : rest;
        int32_t middle = (int32_t)(high * (1 - falling * (1.0 - risen)) + 0.5);
        int32_t low = (int32_t)((float)high * (1 - share) + 0.5f);
        sector = sector == 6 ? 0 : sector;
        int32_t r = (sector == 0) | (sector == 5) ? high : low;
        int32_t g = (sector == 1) | (sector == 2) ? high : low;
        int32_t b = (sector == 3) | (sector == 4) ? high : low;
        red[i] = (uint8_t)((sector == 1) | (sector == 4) ? middle : r);
        green[i] = (uint8_t)((sector == 0) | (sector == 3) ? middle : g);
        blue[i] = (uint8_t)((sector == 2) | (sector == 5) ? middle : b);
    }
}

/* `planes` has all of the first channel, then all of the next. */
PL_INLINE void change(uint8_t *planes, int64_t count, int64_t channels, int64_t which,
                      double amount) {
    enum { RUN = 512, MOST_FACTOR = 256 }; /* from there on, every change is as large as can be */
    bool is_grey = channels == 1;
    uint8_t *red = planes, *green = red + count * !is_grey, *blue = green + count * !is_grey;
    float factor = (float)PL_MIN(PL_MAX(amount, -MOST_FACTOR), MOST_FACTOR);
    if (which == BRIGHTNESS || which == CONTRAST) {
        int32_t base = which == CONTRAST ? mean_grey(red, green, blue, count) : 0;
        blend_with_level(planes, count * channels, base, factor);
    } else if (which == SATURATION && !is_grey) {
        blend_with_grey(red, green, blue, count, factor);
    } else if (!is_grey) {
        float sixths[RUN], shares[RUN];
        int32_t values[RUN];
        for (int64_t i = 0; i < count; i += RUN)
            shift_hue(red + i, green + i, blue + i, (int)PL_MIN(RUN, count - i),
                      (int32_t)(amount * 255), sixths, shares, values);
    }
}

typedef struct {
    int count;
    int64_t which[CHANGES];
    const double *amounts;
} changes;

PL_INLINE void jitter(uint8_t *restrict into, const uint8_t *restrict from,
                      uint8_t *restrict planes, int64_t count, int64_t channels, const changes *c) {
    if (channels == 1) memcpy(planes, from, (size_t)count);
    else
        PL_INDEPENDENT for (int64_t i = 0; i < count; i++) for (int k = 0; k < 3; k++)
            planes[k * count + i] = from[3 * i + k];
    for (int i = 0; i < c->count; i++)
        change(planes, count, channels, c->which[i], c->amounts[c->which[i]]);
    if (channels == 1) memcpy(into, planes, (size_t)count);
    else
        for (int64_t i = 0; i < count; i++)
            for (int k = 0; k < 3; k++) into[3 * i + k] = planes[k * count + i];
}
PL_DEFINE_VARIANTS(jitter,
                   (uint8_t *into, const uint8_t *from, uint8_t *planes, int64_t count,
                    int64_t channels, const changes *c),
                   (into, from, planes, count, channels, c))

static bool read_changes(changes *c, pl_call *call, int64_t row) {
    const int64_t *order = (const int64_t *)pl_cell_data(call->in[1], row);
    *c = (changes){.amounts = (const double *)pl_cell_data(call->in[2], row)};
    int seen = 0;
    for (int i = 0; i < CHANGES && (uint64_t)order[i] < CHANGES; i++) {
        seen |= 1 << order[i];
        if (call->params[0].i >> order[i] & 1) c->which[c->count++] = order[i];
    }
    if (seen != (1 << CHANGES) - 1)
        PL_FAIL(call, row, PL_VALUE_ERROR, "order must have each of 0, 1, 2 and 3");
    else if (!(fabs(c->amounts[HUE]) <= 0.5))
        PL_FAIL(call, row, PL_VALUE_ERROR, "hue must be from -0.5 to 0.5");
    else if (!isfinite(c->amounts[BRIGHTNESS] + c->amounts[CONTRAST] + c->amounts[SATURATION]))
        PL_FAIL(call, row, PL_VALUE_ERROR, "brightness, contrast and saturation must be finite");
    return call->active[row];
}

static bool is_grey_or_rgb(pl_call *call, int64_t row, int64_t channels) {
    if (channels != 1 && channels != 3)
        PL_FAIL(call, row, PL_VALUE_ERROR, "the image must have 1 channel or 3");
    return call->active[row];
}

/* Inputs: an image or a batch; the order of the four changes, as int64; and their amounts, as
   float64. Parameter: a bit for each change that is to be made. */
PL_KERNEL(adjust_colors) {
    int first = call->in[0]->type.rank - 3;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t count = pl_count(images.shape, first, first + 2);
        int64_t channels = images.shape[first + 2], size = count * channels;
        changes c;
        if (!is_grey_or_rgb(call, row, channels) || !read_changes(&c, call, row)) continue;
        uint8_t *into = pl_output(call, 0, row, images.shape);
        pl_buffer *planes = pl_buffer_new((size_t)size);
        if (!planes) PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
        for (int64_t at = 0; into && planes && at < pl_count(images.shape, 0, first + 3);
             at += size)
            PL_DISPATCH(jitter)(into + at, (const uint8_t *)images.data + at,
                                (uint8_t *)planes->data, count, channels, &c);
        pl_release(planes);
    }
}

PL_INLINE void to_grey(uint8_t *restrict into, const uint8_t *restrict from, int64_t count,
                       int64_t copies) {
#define EACH_GREY(COPIES) \
    for (int64_t i = 0; i < count; i++) \
        for (int k = 0; k < COPIES; k++) \
            into[COPIES * i + k] = (uint8_t)grey_of(from[3 * i], from[3 * i + 1], from[3 * i + 2]);
    if (copies == 1) EACH_GREY(1)
    else EACH_GREY(3)
}
PL_DEFINE_VARIANTS(to_grey, (uint8_t *into, const uint8_t *from, int64_t count, int64_t copies),
                   (into, from, count, copies))

/* Parameter: the result's channels, 1 or 3. */
PL_KERNEL(grayscale) {
    int last = call->in[0]->type.rank - 1;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        const uint8_t *from = (const uint8_t *)images.data;
        int64_t count = pl_count(images.shape, 0, last), channels = images.shape[last];
        int64_t copies = images.shape[last] = call->params[0].i;
        if (!is_grey_or_rgb(call, row, channels)) continue;
        uint8_t *into = pl_output(call, 0, row, images.shape);
        if (into && channels == 3) PL_DISPATCH(to_grey)(into, from, count, copies);
        for (int64_t k = 0; into && channels == 1 && k < copies; k++)
            for (int64_t i = 0; i < count; i++) into[copies * i + k] = from[i];
    }
}
