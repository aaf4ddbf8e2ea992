#include "codecs/jpeg/stuffing.h"

#include <string.h>

#include "base/cpu.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>
#endif

enum { RST0 = 0xD0, EOI = 0xD9 };

/* Copies the bytes before the next 0xFF, and counts them. It may copy more, within `size`. */
PL_VECTORS static inline size_t copy_plain_bytes(uint8_t *into, const uint8_t *from, size_t size) {
    size_t done = 0;
#ifdef PL_HAS_AVX2
    for (; done + 64 <= size; done += 64) {
        uint64_t escapes = 0;
        for (int half = 0; half < 64; half += 32) {
            __m256i bytes = _mm256_loadu_si256((const __m256i *)(from + done + half));
            _mm256_storeu_si256((__m256i *)(into + done + half), bytes);
            escapes |= (uint64_t)(uint32_t)_mm256_movemask_epi8(
                           _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(-1)))
                       << half;
        }
        if (escapes) return done + (size_t)__builtin_ctzll(escapes);
    }
#endif
    const uint8_t *escape = memchr(from + done, 0xFF, size - done);
    size_t count = escape ? (size_t)(escape - from) : size;
    memcpy(into + done, from + done, count - done);
    return count;
}

#ifdef PL_HAS_AVX2
/* Unstuffs whole vectors, up to one that has a marker. No branch depends on the stuffing. */
PL_AVX512 static void unstuff_vectors(uint8_t **into, const uint8_t **from, const uint8_t *end) {
    uint8_t *to = *into;
    const uint8_t *at = *from;
    uint64_t carry = 0;
    for (; end - at > 64; at += 64) {
        __m512i bytes = _mm512_loadu_si512(at), next = _mm512_loadu_si512(at + 1);
        uint64_t escapes = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
        if (_mm512_mask_test_epi8_mask(escapes, next, next)) break;
        uint64_t kept = ~(escapes << 1 | carry);
        _mm512_storeu_si512(to, _mm512_maskz_compress_epi8(kept, bytes));
        to += __builtin_popcountll(kept), carry = escapes >> 63;
    }
    *into = to, *from = at + carry;
}
#endif

PL_VECTORS bool pl_unstuff(uint8_t *stream, uint32_t *bounds, int64_t intervals,
                           const pl_baseline *jpeg) {
    const uint8_t *from = jpeg->scan, *end = jpeg->end;
    uint8_t *into = stream;
    bounds[0] = 0;
    for (int64_t done = 0; done < intervals;) {
#ifdef PL_HAS_AVX2
        if (pl_use_avx512) unstuff_vectors(&into, &from, end);
#endif
        const uint8_t *escape = from + copy_plain_bytes(into, from, (size_t)(end - from));
        if (end - escape < 2) return false;
        into[escape - from] = 0xFF;
        into += escape - from + !escape[1];
        from = escape + 2;
        if (!escape[1]) continue;
        if (escape[1] != (done == intervals - 1 ? EOI : RST0 + done % 8)) return false;
        bounds[++done] = (uint32_t)(into - stream);
    }
    return true;
}
