#include "formats/tar.h"

#include <stdio.h>
#include <string.h>

enum { SECTOR = 512, LONGEST_NAME = 4096, LONGEST_EXTENSION = 1 << 20 };
/* Where a header's fields start. */
enum { NAME = 0, SIZE = 124, CHECKSUM = 148, TYPE = 156, MAGIC = 257, PREFIX = 345 };

typedef struct {
    char name[LONGEST_NAME];
    size_t name_size, stem_size; /* the stem is 0 for a member that belongs to no sample */
    uint64_t size;
    size_t header_size; /* with the extensions before it */
    bool has_name, has_size, is_link;
} member;

static uint64_t padded(uint64_t size) { return (size + SECTOR - 1) / SECTOR * SECTOR; }

static bool read_digits(const char **at, const char *end, unsigned base, uint64_t *number) {
    for (*number = 0; *at < end && (unsigned)(**at - '0') < base; ++*at) {
        if (*number >> 56) return false;
        *number = *number * base + (unsigned)(**at - '0');
    }
    return true;
}

/* Reads an octal field, or for large numbers 0x80 and then big-endian bytes. */
static bool read_number(const char *field, size_t size, uint64_t *number) {
    const char *end = field + size;
    if ((uint8_t)*field == 0x80) {
        for (*number = 0; ++field < end; *number = *number << 8 | (uint8_t)*field)
            if (*number >> 52) return false;
        return true;
    }
    while (field < end && *field == ' ') field++;
    return read_digits(&field, end, 8, number) && (field == end || !*field || *field == ' ');
}

static bool passes_checksum(const char *header) {
    uint64_t stored;
    int64_t sum = 8 * ' ', signed_sum = sum;
    for (int i = 0; i < SECTOR; i++) {
        bool counts = i < CHECKSUM || i >= TYPE;
        sum += counts * (uint8_t)header[i];
        signed_sum += counts * (int8_t)header[i];
    }
    return read_number(header + CHECKSUM, 8, &stored) &&
           ((int64_t)stored == sum || (int64_t)stored == signed_sum);
}

static bool set_name(member *m, const char *name, size_t most) {
    m->name_size = strnlen(name, most);
    m->has_name = m->name_size <= sizeof m->name;
    if (m->has_name) memcpy(m->name, name, m->name_size);
    return m->has_name;
}

static bool has_key(const char *at, const char *end, const char *key) {
    return (size_t)(end - at) >= strlen(key) && !memcmp(at, key, strlen(key));
}

/* Each entry is "LENGTH key=value\n". */
static bool read_pax(member *m, const char *at, const char *end) {
    while (at < end && *at) {
        const char *entry = at;
        uint64_t size;
        if (!read_digits(&at, end, 10, &size) || size > (size_t)(end - entry) ||
            size < (size_t)(at - entry) + 2)
            return false;
        const char *last = entry + size - 1;
        if (has_key(at, last, " GNU.sparse.")) return false;
        if (has_key(at, last, " path=") && !set_name(m, at + 6, (size_t)(last - at - 6)))
            return false;
        if (has_key(at, last, " size=")) {
            at += 6;
            if (!(m->has_size = read_digits(&at, last, 10, &m->size))) return false;
        }
        at = last + 1;
    }
    return true;
}

static void read_plain_name(member *m, const char *header) {
    bool has_prefix = !memcmp(header + MAGIC, "ustar", 6) && header[PREFIX];
    m->name_size =
        (size_t)snprintf(m->name, sizeof m->name, "%.155s%s%.100s",
                         has_prefix ? header + PREFIX : "", has_prefix ? "/" : "", header + NAME);
}

/* The stem ends at the first dot of the base name. A hidden file has no stem. */
static size_t stem_size_of(const member *m) {
    size_t base = m->name_size;
    while (base && m->name[base - 1] != '/') base--;
    const char *dot = memchr(m->name + base, '.', m->name_size - base);
    return dot && dot > m->name + base ? (size_t)(dot - m->name) : 0;
}

static bool is_blank(const char *sector) {
    return !*sector && !memcmp(sector, sector + 1, SECTOR - 1);
}

/* Parses the next member's headers without consuming them. */
static int peek_member(pl_reader *reader, member *m, pl_error *error) {
    m->has_name = m->has_size = false;
    for (size_t at = 0, extension = 0;;) {
        int64_t held = pl_reader_gather(reader, at + extension + SECTOR, error);
        if (held < 0 || (!held && !(reader->offset && reader->source))) return (int)held;
        if (!held) return pl_reader_damaged(reader, error, "the file lacks a tar file's end");
        if ((size_t)held < at + extension + SECTOR)
            return pl_reader_damaged(reader, error,
                                     reader->offset ? "the file ends inside a member's header"
                                                    : "not a tar file: no valid header");
        const char *data = pl_unread(reader) + at, *header = data + extension;
        char before = at ? data[TYPE - SECTOR] : 0;
        if ((before == 'L' && !set_name(m, data, extension)) ||
            (before == 'x' && !read_pax(m, data, header)))
            return pl_reader_damaged(reader, error, "a member is sparse, or its header is damaged");
        /* Blank sectors end an archive, and another may follow. The last one stays unread. */
        if (!at && is_blank(header)) {
            held = pl_reader_gather(reader, 2 * SECTOR, error);
            if (held < 2 * SECTOR) return held < 0 ? PL_BROKEN : PL_END;
            pl_reader_consume(reader, SECTOR);
            continue;
        }
        uint64_t size;
        if (!passes_checksum(header) || !read_number(header + SIZE, 12, &size))
            return pl_reader_damaged(reader, error,
                                     reader->offset ? "a member's header fails its checksum"
                                                    : "not a tar file: no valid header");
        at += extension + SECTOR;
        char type = header[TYPE];
        if (type == 'S') return pl_reader_damaged(reader, error, "a member is a sparse file");
        if (type == 'L' || type == 'K' || type == 'x' || type == 'g') {
            if (at + size > LONGEST_EXTENSION)
                return pl_reader_damaged(reader, error, "a member's header is over 1 MiB");
            extension = padded(size);
            continue;
        }
        if (!m->has_name) read_plain_name(m, header);
        m->size = type >= '1' && type <= '6' ? 0 : m->has_size ? m->size : size;
        m->is_link = type == '1' || type == '2';
        m->stem_size = !type || type == '0' || type == '7' || m->is_link ? stem_size_of(m) : 0;
        m->header_size = at;
        return PL_RECORD;
    }
}

static bool has_suffix(const member *m, const pl_item *suffix) {
    if (m->name_size - m->stem_size - 1 != suffix->size) return false;
    for (size_t i = 0; i < suffix->size; i++) {
        char c = m->name[m->stem_size + 1 + i];
        if ((c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c) != suffix->data[i]) return false;
    }
    return true;
}

/* Returns the member's column, or 0. The search starts after `last`, where it usually is. */
static int column_of(const pl_framing *framing, const member *m, int last) {
    for (int i = 0, count = framing->width - 1; m->stem_size && i < count; i++)
        if (has_suffix(m, framing->suffixes + (last + i) % count)) return (last + i) % count + 1;
    return 0;
}

static int take_member(pl_reader *reader, const member *m, pl_item *into, pl_error *error) {
    pl_reader_consume(reader, m->header_size);
    if (!into) return pl_reader_skip(reader, (int64_t)padded(m->size), error) ? 1 : PL_BROKEN;
    if (m->size > (uint64_t)reader->framing->longest)
        return pl_reader_too_long(reader, error, m->size);
    int64_t held = pl_reader_gather(reader, padded(m->size), error);
    if (held < 0) return PL_BROKEN;
    if ((uint64_t)held < padded(m->size))
        return pl_reader_damaged(reader, error, "the file ends inside a member");
    *into = (pl_item){pl_unread(reader), m->size, pl_retain(reader->block)};
    pl_reader_consume(reader, padded(m->size));
    return PL_RECORD;
}

static bool keep_stem(pl_item *key, const member *m, pl_error *error) {
    pl_buffer *copy = pl_buffer_copy(m->name, m->stem_size);
    if (!copy) return pl_error_no_memory(error);
    *key = (pl_item){copy->data, m->stem_size, copy};
    return true;
}

static int use_defaults(const pl_framing *framing, pl_item *items, pl_error *error) {
    for (int i = 1; i < framing->width; i++) {
        if (items[i].data) continue;
        const pl_item *suffix = framing->suffixes + i - 1;
        if (!framing->defaults[i - 1].data) {
            pl_error_set(error, PL_DATA_ERROR,
                         "'%.*s.%.*s' is missing, and has no defaults=", (int)items->size,
                         items->data, (int)suffix->size, suffix->data);
            return PL_BAD_RECORD;
        }
        items[i] = framing->defaults[i - 1];
        pl_retain(items[i].owner);
    }
    return PL_RECORD;
}

static bool is_complete(const pl_framing *framing, const pl_item *items) {
    for (int i = 0; i < framing->width; i++)
        if (!items[i].data) return false;
    return true;
}

static int gather_sample(pl_reader *reader, pl_item *items, pl_error *error) {
    const pl_framing *framing = reader->framing;
    int outcome = PL_RECORD, status, column = 0;
    member m;
    while ((status = peek_member(reader, &m, error)) == PL_RECORD) {
        if (m.stem_size && items->data &&
            (m.stem_size != items->size || memcmp(m.name, items->data, m.stem_size)))
            break;
        if (m.stem_size && !items->data && !keep_stem(items, &m, error)) return PL_BROKEN;
        column = column_of(framing, &m, column);
        const char *problem = NULL;
        if (column && items[column].data) problem = "comes twice";
        if (column && m.is_link)
            problem = "is a link, which has no contents; pack the shard with tar --dereference "
                      "--hard-dereference, or leave the suffix out of columns=";
        if (!column && m.stem_size && framing->refuses_others)
            problem = "has a suffix that the first sample lacks; choose among them with columns=";
        if (take_member(reader, &m, column && !problem ? items + column : NULL, error) < 0)
            return PL_BROKEN;
        if (problem) {
            pl_error_set(error, PL_DATA_ERROR, "'%.*s' %s", (int)m.name_size, m.name, problem);
            outcome = PL_BAD_RECORD;
        }
    }
    /* A complete sample is still returned; the next call reports the damage. */
    if (status < 0 && (outcome < 0 || !is_complete(framing, items))) return PL_BROKEN;
    if (!items->data) return PL_END;
    return outcome < 0 ? outcome : use_defaults(framing, items, error);
}

static int next_sample(pl_reader *reader, pl_item *items, pl_error *error) {
    memset(items, 0, (size_t)reader->framing->width * sizeof *items);
    int status = gather_sample(reader, items, error);
    for (int i = 0; status != PL_RECORD && i < reader->framing->width; i++)
        pl_release(items[i].owner);
    return status;
}

pl_framing pl_tar_framing(int64_t longest, int count, const pl_item *suffixes,
                          const pl_item *defaults, bool refuses_others) {
    return (pl_framing){PL_HOLDS_TEXT,
                        .next = next_sample,
                        .width = 1 + count,
                        .longest = longest,
                        .suffixes = suffixes,
                        .defaults = defaults,
                        .refuses_others = refuses_others};
}
