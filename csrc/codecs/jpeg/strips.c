#include "codecs/jpeg/strips.h"

#include <string.h>

#include "base/cpu.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_FAST_JPEG
bool pl_geometry_of(pl_geometry *geometry, const pl_baseline *jpeg, int shrink) {
    int size = 8 / shrink;
    /* Where it can, libjpeg-turbo reduces chroma less, in place of upsampling it. */
    bool keeps_more = shrink > 1 && jpeg->across == 2 && jpeg->down == 2;
    *geometry = (pl_geometry){.height = (jpeg->height - 1) / shrink + 1,
                              .width = (jpeg->width - 1) / shrink + 1,
                              .luma_size = size,
                              .chroma_size = keeps_more ? 2 * size : size,
                              .mcu_height = jpeg->down * size,
                              .mcu_width = jpeg->across * size};
    return geometry->mcu_width == geometry->chroma_size || (size > 1 && geometry->width > 4);
}

bool pl_strips_start(pl_strips *s, const pl_geometry *image, int components, pl_box box,
                     int channels) {
    *s = (pl_strips){.image = *image, .box = box, .channels = channels};
    s->planes = channels == 1 ? 1 : components;
    s->across = image->mcu_width / image->chroma_size;
    s->down = image->mcu_height / image->chroma_size;
    /* Upsampling reads the samples on either side. */
    int64_t width = image->mcu_width, beside = s->planes > 1 && s->across > 1;
    int64_t height = image->mcu_height, above = s->planes > 1 && s->down > 1;
    s->top = PL_MAX(0, box.top - above) / height;
    s->bottom = (PL_MIN(box.top + box.height + above, image->height) - 1) / height + 1;
    s->left = PL_MAX(0, box.left - beside) / width;
    s->right = (PL_MIN(box.left + box.width + beside, image->width) - 1) / width + 1;

    int64_t room = (s->right - s->left + PL_DCT_BLOCKS - 1) * width + 2 * PL_LINE_SLACK;
    /* An odd number of cache lines, so that a block's lines do not compete for one set. */
    s->stride = (room / PL_ALIGNMENT | 1) * PL_ALIGNMENT;
    s->memory = pl_buffer_new((size_t)((height + 1 + 2 * 9 + 3) * s->stride));
    if (!s->memory) return false;
    uint8_t *line = (uint8_t *)s->memory->data + PL_ALIGNMENT;
    for (int i = 0; i < 3; line += ((i++ ? 8 : height) + 1) * s->stride)
        s->plane[i] = line + s->stride;
    for (int i = 0; i < 2; i++) s->upsampled[i] = line + i * s->stride;
    return true;
}

static void repeat_edges(const pl_strips *s, uint8_t *plane) {
    int64_t size = s->image.chroma_size, last = (s->image.width - 1) / 2 - size * s->left;
    for (uint8_t *line = plane; line < plane + size * s->stride; line += s->stride) {
        line[-1] = line[0];
        if (last < size * (s->right - s->left)) line[last + 1] = line[last];
    }
}

/* Line `y` of the image at full size, from the box's left edge on. */
static const uint8_t *chroma_line(const pl_strips *s, int which, int64_t row, int64_t y) {
    const uint8_t *plane = s->plane[1 + which];
    int64_t x = s->box.left - s->image.mcu_width * s->left, own = y >> (s->down - 1);
    const uint8_t *near =
        plane + (own - s->image.chroma_size * row) * s->stride + (x >> (s->across - 1));
    if (s->across == 1) return near;
    int64_t other = PL_MIN(PL_MAX(y & 1 ? own + 1 : own - 1, 0), (s->image.height - 1) / 2);
    pl_upsample(s->upsampled[which], near, s->down == 1 ? NULL : near + (other - own) * s->stride,
                s->box.width / 2 + 1);
    return s->upsampled[which] + (x & 1);
}

void pl_strips_finish_row(pl_strips *s, int64_t row, uint8_t *pixels) {
    pl_box box = s->box;
    for (int i = 1; i < s->planes && s->across > 1; i++) repeat_edges(s, s->plane[i]);

    /* With vertical upsampling, a strip's last line needs the next strip's first. */
    int64_t height = s->image.mcu_height, lag = s->planes > 1 && s->down > 1,
            next = (row + 1) * height;
    int64_t end =
        PL_MIN(box.top + box.height, next >= s->image.height ? s->image.height : next - lag);
    for (int64_t y = PL_MAX(box.top, row * height - lag); y < end; y++) {
        uint8_t *into = pixels + (y - box.top) * box.width * s->channels;
        const uint8_t *luma =
            s->plane[0] + (y - row * height) * s->stride + box.left - s->image.mcu_width * s->left;
        if (s->channels == 1) memcpy(into, luma, (size_t)box.width);
        else if (s->planes == 1) pl_to_rgb(into, luma, NULL, NULL, box.width);
        else pl_to_rgb(into, luma, chroma_line(s, 0, row, y), chroma_line(s, 1, row, y), box.width);
    }
    for (int i = 0; lag && i < 3; i++)
        memcpy(s->plane[i] - s->stride - 1, s->plane[i] + ((i ? 8 : height) - 1) * s->stride - 1,
               (size_t)s->stride - PL_LINE_SLACK);
}
#endif
