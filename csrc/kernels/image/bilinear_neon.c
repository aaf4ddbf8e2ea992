#include "base/cpu.h"
#include "kernels/image/bilinear.h"

#ifdef PL_HAS_NEON
#include <arm_neon.h>
#include <string.h>

static inline float32x4_t one_pixel(const uint8_t *pixel) {
    uint32_t bytes;
    memcpy(&bytes, pixel, sizeof bytes);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
}

int64_t pl_interpolate_rgb_neon(float *into, const uint8_t *line, int64_t line_bytes, pl_taps taps,
                                int64_t count) {
    while (count && taps.high[count - 1] + 4 > line_bytes) count--;
    for (int64_t x = 0; x < count; x++) {
        float32x4_t low = one_pixel(line + taps.low[x]), high = one_pixel(line + taps.high[x]);
        vst1q_f32(into + 3 * x, vaddq_f32(low, vmulq_n_f32(vsubq_f32(high, low), taps.weight[x])));
    }
    return count;
}
#endif
