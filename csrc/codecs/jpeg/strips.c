#include "codecs/jpeg/strips.h"

#include <string.h>

#include "base/cpu.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_AVX2
bool pl_strips_start(pl_strips *s, const pl_baseline *jpeg, pl_box box, int channels) {
    *s = (pl_strips){.jpeg = jpeg, .box = box, .channels = channels};
    s->planes = channels == 1 ? 1 : jpeg->components;
    /* Upsampling reads the samples on either side. */
    int64_t width = 8 * jpeg->across, beside = s->planes > 1 && jpeg->across > 1;
    int64_t height = 8 * jpeg->down, above = s->planes > 1 && jpeg->down > 1;
    s->top = PL_MAX(0, box.top - above) / height;
    s->bottom = (PL_MIN(box.top + box.height + above, jpeg->height) - 1) / height + 1;
    s->left = PL_MAX(0, box.left - beside) / width;
    s->right = (PL_MIN(box.left + box.width + beside, jpeg->width) - 1) / width + 1;

    /* An odd number of cache lines, so that a block's lines do not compete for one set. */
    s->stride =
        (((s->right - s->left + 1) * width + 2 * PL_LINE_SLACK) / PL_ALIGNMENT | 1) * PL_ALIGNMENT;
    s->memory = pl_buffer_new((size_t)((height + 1 + 2 * 9 + 3) * s->stride));
    if (!s->memory) return false;
    uint8_t *line = (uint8_t *)s->memory->data + PL_ALIGNMENT;
    for (int i = 0; i < 3; line += ((i++ ? 8 : height) + 1) * s->stride)
        s->plane[i] = line + s->stride;
    for (int i = 0; i < 2; i++) s->upsampled[i] = line + i * s->stride;
    return true;
}

static void repeat_edges(const pl_strips *s, uint8_t *plane) {
    int64_t last = (s->jpeg->width - 1) / 2 - 8 * s->left;
    for (uint8_t *line = plane; line < plane + 8 * s->stride; line += s->stride) {
        line[-1] = line[0];
        if (last < 8 * (s->right - s->left)) line[last + 1] = line[last];
    }
}

/* Line `y` of the image at full size, from the box's left edge on. */
static const uint8_t *chroma_line(const pl_strips *s, int which, int64_t row, int64_t y) {
    const pl_baseline *jpeg = s->jpeg;
    const uint8_t *plane = s->plane[1 + which];
    int64_t x = s->box.left - 8 * jpeg->across * s->left, own = y >> (jpeg->down - 1);
    const uint8_t *near = plane + (own - 8 * row) * s->stride + (x >> (jpeg->across - 1));
    if (jpeg->across == 1) return near;
    int64_t other = PL_MIN(PL_MAX(y & 1 ? own + 1 : own - 1, 0), (jpeg->height - 1) / 2);
    pl_upsample_avx2(s->upsampled[which], near,
                     jpeg->down == 1 ? NULL : near + (other - own) * s->stride,
                     s->box.width / 2 + 1);
    return s->upsampled[which] + (x & 1);
}

void pl_strips_finish_row(pl_strips *s, int64_t row, uint8_t *pixels) {
    const pl_baseline *jpeg = s->jpeg;
    pl_box box = s->box;
    for (int i = 1; i < s->planes && jpeg->across > 1; i++) repeat_edges(s, s->plane[i]);

    /* With vertical upsampling, a strip's last line needs the next strip's first. */
    int64_t height = 8 * jpeg->down, lag = s->planes > 1 && jpeg->down > 1,
            next = (row + 1) * height;
    int64_t end = PL_MIN(box.top + box.height, next >= jpeg->height ? jpeg->height : next - lag);
    for (int64_t y = PL_MAX(box.top, row * height - lag); y < end; y++) {
        uint8_t *into = pixels + (y - box.top) * box.width * s->channels;
        const uint8_t *luma =
            s->plane[0] + (y - row * height) * s->stride + box.left - 8 * jpeg->across * s->left;
        if (s->channels == 1) memcpy(into, luma, (size_t)box.width);
        else if (s->planes == 1) pl_to_rgb_avx2(into, luma, NULL, NULL, box.width);
        else
            pl_to_rgb_avx2(into, luma, chroma_line(s, 0, row, y), chroma_line(s, 1, row, y),
                           box.width);
    }
    for (int i = 0; lag && i < 3; i++)
        memcpy(s->plane[i] - s->stride - 1, s->plane[i] + ((i ? 8 : height) - 1) * s->stride - 1,
               (size_t)s->stride - PL_LINE_SLACK);
}
#endif
