/* Pillow's changes of colour, on contiguous uint8 images of one channel or three. */
#include <math.h>
#include <stdlib.h>

#include "data/levels.h"
#include "kernels/image/rgb_avx2.h"
#include "program/kernel.h"

/* torchvision's numbers for them. */
enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, CHANGES };

PL_INLINE int32_t grey_of(int32_t r, int32_t g, int32_t b) {
    return (r * 19595 + g * 38470 + b * 7471 + 0x8000) >> 16;
}

#ifdef PL_HAS_AVX2
/* Returns how many it did. Green's factor needs 17 bits, so each product takes half of it. */
PL_AVX2 static int64_t grey_by_eights(uint8_t *into, const uint8_t *from, int64_t count) {
#define PAIR(at) at, -1, at + 1, -1
    __m256i early = PL_BOTH_HALVES(PAIR(0), PAIR(3), PAIR(6), PAIR(9));
    __m256i late = PL_BOTH_HALVES(PAIR(1), PAIR(4), PAIR(7), PAIR(10));
    int64_t at = 0;
    for (__m256i greys[4]; at + 24 + PL_PIXELS_LOADED <= count; at += 32) {
        for (int i = 0; i < 4; i++) {
            if (i % 2) pl_prefetch_input(from + 3 * (at + 8 * i));
            __m256i pixels = pl_load_pixels(from + 3 * (at + 8 * i));
            __m256i sum =
                _mm256_add_epi32(_mm256_madd_epi16(_mm256_shuffle_epi8(pixels, early),
                                                   _mm256_set1_epi32(19235 << 16 | 19595)),
                                 _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, late),
                                                   _mm256_set1_epi32(7471 << 16 | 19235)));
            greys[i] = _mm256_srli_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(0x8000)), 16);
        }
        pl_store_integer_levels(into + at, greys);
    }
    return at;
}

PL_AVX2 PL_INLINE __m256 quarter_of(__m256i bytes, int i) {
    __m256i zero = _mm256_setzero_si256();
    __m256i half = i / 2 ? _mm256_unpackhi_epi8(bytes, zero) : _mm256_unpacklo_epi8(bytes, zero);
    return _mm256_cvtepi32_ps(i % 2 ? _mm256_unpackhi_epi16(half, zero)
                                    : _mm256_unpacklo_epi16(half, zero));
}

/* Returns how many it did. Compilers do not clip by packing. */
PL_AVX2 static int blend_avx2(uint8_t *levels, const uint8_t *bases, int count, float factor,
                              float bias) {
    int at = 0;
    for (; at + 32 <= count; at += 32) {
        __m256i own = _mm256_loadu_si256((const __m256i *)(levels + at)), parts[4];
        __m256i other = _mm256_loadu_si256((const __m256i *)(bases + at));
        for (int i = 0; i < 4; i++) {
            __m256 base = quarter_of(other, i);
            parts[i] = _mm256_cvttps_epi32(base + factor * (quarter_of(own, i) - base) + bias);
        }
        own = _mm256_packus_epi16(_mm256_packs_epi32(parts[0], parts[1]),
                                  _mm256_packs_epi32(parts[2], parts[3]));
        _mm256_storeu_si256((__m256i *)(levels + at), own);
    }
    return at;
}
#endif

/* Scales each level's distance from its base. `bias` is added before the result is truncated. */
static void blend(uint8_t *restrict levels, const uint8_t *restrict bases, int count, float factor,
                  float bias) {
    int i = 0;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) i = blend_avx2(levels, bases, count, factor, bias);
#endif
    for (; i < count; i++) {
        int32_t result = (int32_t)((float)bases[i] + factor * (float)(levels[i] - bases[i]) + bias);
        levels[i] = (uint8_t)PL_MIN(PL_MAX(result, 0), 255);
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

/* Compilers turn several `?:` on one condition into a branch, and then use no vectors. */
PL_INLINE int32_t either(bool is_first, int32_t first, int32_t second) {
    return second ^ ((first ^ second) & -(int32_t)is_first);
}

/* A primary is highest in the two sectors around it, and lowest in the two opposite. */
PL_INLINE uint8_t level_at(int32_t sector, int32_t primary, int32_t high, int32_t middle,
                           int32_t low) {
    int32_t distance = abs(2 * (sector - primary) + 1);
    distance = PL_MIN(distance, 12 - distance);
    return (uint8_t)either(distance < 2, high, either(distance < 4, middle, low));
}

/* To 8-bit HSV and back. Each step has Pillow's precision, since a level may hang on its last bit.
   The steps are separate loops, which keeps their vectors in registers. */
PL_INLINE void shift_hue(uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue,
                         int count, int32_t shift, float *restrict sixths, float *restrict shares,
                         int32_t *restrict values) {
    for (int i = 0; i < count; i++) {
        int32_t r = red[i], g = green[i], b = blue[i];
        int32_t high = PL_MAX(PL_MAX(r, g), b), low = PL_MIN(PL_MIN(r, g), b);
        int32_t range = high - low, middle = r + g + b - high - low;
        int32_t primary = either(r == high, 0, either(g == high, 2, 4));
        /* The hue is near a secondary colour, to one side or the other of the largest primary. */
        int32_t side = either(either(r == high, g, either(g == high, b, r)) == low, -1, 1);
        float fall = (float)(side * (high - middle)) / (float)(range + !range);
        sixths[i] = (float)(primary + side) - fall;
        shares[i] = (float)range / (float)(high + !high);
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
        float odd = (float)(sector & 1), risen = (1 - odd) * rest;
        float falling = share * (odd * rest + (1 - odd));
        int32_t middle = (int32_t)(high * (1 - falling * (1.0 - risen)) + 0.5);
        int32_t low = (int32_t)((float)high * (1 - share) + 0.5f);
        red[i] = level_at(sector, 0, high, middle, low);
        green[i] = level_at(sector, 2, high, middle, low);
        blue[i] = level_at(sector, 4, high, middle, low);
    }
}

/* `planes` has all of the first channel, then all of the next. */
PL_INLINE void change(uint8_t *planes, int64_t count, int64_t channels, int64_t which,
                      double amount, float bias) {
    enum { RUN = 512, MOST_FACTOR = 256 }; /* from there on, every change is as large as can be */
    bool is_grey = channels == 1;
    uint8_t *red = planes, *green = red + count * !is_grey, *blue = green + count * !is_grey;
    float factor = (float)PL_MIN(PL_MAX(amount, -MOST_FACTOR), MOST_FACTOR);
    uint8_t bases[RUN];
    if (which == BRIGHTNESS || which == CONTRAST) {
        memset(bases, which == CONTRAST ? mean_grey(red, green, blue, count) : 0, RUN);
        for (int64_t i = 0; i < count * channels; i += RUN)
            blend(planes + i, bases, (int)PL_MIN(RUN, count * channels - i), factor, bias);
    } else if (which == SATURATION && !is_grey) {
        for (int64_t i = 0; i < count; i += RUN) {
            int64_t run = PL_MIN(RUN, count - i);
            for (int64_t k = 0; k < run; k++)
                bases[k] = (uint8_t)grey_of(red[i + k], green[i + k], blue[i + k]);
            for (int c = 0; c < 3; c++)
                blend(planes + c * count + i, bases, (int)run, factor, bias);
        }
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
    float bias;
} changes;

PL_INLINE void jitter(uint8_t *restrict into, const uint8_t *restrict from,
                      uint8_t *restrict planes, int64_t count, int64_t channels, const changes *c) {
    if (channels == 1) memcpy(planes, from, (size_t)count);
    else
        PL_INDEPENDENT for (int64_t i = 0; i < count; i++) for (int k = 0; k < 3; k++)
            planes[k * count + i] = from[3 * i + k];
    for (int i = 0; i < c->count; i++)
        change(planes, count, channels, c->which[i], c->amounts[c->which[i]], c->bias);
    if (channels == 1) memcpy(into, planes, (size_t)count);
    else
        for (int64_t i = 0; i < count; i++)
            for (int k = 0; k < 3; k++) into[3 * i + k] = planes[k * count + i];
}
PL_DEFINE_WIDE_VARIANTS(jitter,
                        (uint8_t *into, const uint8_t *from, uint8_t *planes, int64_t count,
                         int64_t channels, const changes *c),
                        (into, from, planes, count, channels, c))

static bool read_changes(changes *c, pl_call *call, int64_t row) {
    const int64_t *order = (const int64_t *)pl_cell_data(call->in[1], row);
    *c = (changes){.amounts = (const double *)pl_cell_data(call->in[2], row),
                   .bias = call->params[1].i ? 0.5f : 0};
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
   float64. Parameters: a bit for each change that is to be made, and whether to round blends. */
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
            PL_DISPATCH_WIDE(jitter)(into + at, (const uint8_t *)images.data + at,
                                     (uint8_t *)planes->data, count, channels, &c);
        pl_release(planes);
    }
}

PL_INLINE void to_grey(uint8_t *restrict into, const uint8_t *restrict from, int64_t count,
                       int64_t copies) {
    int64_t done = 0;
#ifdef PL_HAS_AVX2
    if (pl_use_simd && copies == 1) done = grey_by_eights(into, from, count);
#endif
#define EACH_GREY(COPIES) \
    for (int64_t i = done; i < count; i++) \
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
