#include "data/builder.h"

enum { LARGEST_CAPACITY = 1 << 14 };

void pl_builder_start(pl_builder *builder, int64_t expected_rows) {
    *builder = (pl_builder){.expected = expected_rows};
}

void pl_builder_append(pl_builder *builder, pl_chunk *chunks) {
    if (!chunks) builder->failed = true;
    builder->capacity = 0;
    for (; chunks; chunks = chunks->next) {
        *(builder->tail ? &builder->tail->next : &builder->head) = chunks;
        builder->tail = chunks;
        builder->rows += chunks->rows;
        builder->expected -= chunks->rows;
    }
}

static void open_chunk(pl_builder *builder, const pl_chunk *model, int64_t rows) {
    /* After a layout change start small, or alternating layouts would each reserve the maximum. */
    int64_t guess = builder->tail ? 4 * builder->tail->rows : LARGEST_CAPACITY;
    pl_builder_append(builder, pl_chunk_like(model, 0));
    builder->capacity = PL_MAX(rows, PL_MIN(guess, builder->expected));
}

void pl_builder_add(pl_builder *builder, const pl_chunk *from, int64_t first, int64_t rows) {
    if (builder->failed) return;
    if (from->error) {
        pl_builder_append(builder, pl_chunk_slice(from, 0, 1));
        return;
    }
    if (!builder->capacity || builder->tail->rows + rows > builder->capacity ||
        !pl_chunk_matches(builder->tail, from))
        open_chunk(builder, from, rows);
    if (builder->failed) return;

    pl_chunk *tail = builder->tail;
    bool stored = true;
    for (int64_t i = 0; stored && i < rows; i++)
        stored = pl_chunk_set_tag(tail, builder->capacity, tail->rows + i,
                                  pl_chunk_tag(from, first + i));
    for (int i = 0; stored && i < from->width; i++) {
        const pl_column *column = from->columns + i;
        if (rows == 1 && !first)
            stored = pl_column_put(tail->columns + i, builder->capacity, tail->rows,
                                   pl_cell_view(column, 0));
        else
            stored = pl_column_put_rows(tail->columns + i, builder->capacity, tail->rows, column,
                                        first, rows);
    }
    builder->failed = !stored;
    tail->rows += rows;
    builder->rows += rows;
    builder->expected -= rows;
}

void pl_builder_add_word(pl_builder *builder, pl_chunk *model, int64_t word, pl_tag tag) {
    pl_chunk *tail = builder->tail;
    if (builder->failed || !builder->capacity || tail->rows == builder->capacity ||
        tail->layout != model->layout || tail->columns[0].type.rank || tail->columns[0].cells) {
        model->first = tag;
        model->columns[0].dense.data = (char *)&word;
        pl_builder_add(builder, model, 0, 1);
        model->columns[0].dense.data = NULL;
        return;
    }
    builder->failed = !pl_chunk_set_tag(tail, builder->capacity, tail->rows, tag);
    ((int64_t *)tail->columns[0].dense.data)[tail->rows++] = word;
    builder->rows++;
    builder->expected--;
}

pl_chunk *pl_builder_finish(pl_builder *builder) {
    pl_chunk *chunks = builder->head;
    builder->head = builder->tail = NULL;
    builder->capacity = 0;
    return builder->failed ? (pl_chunk_free(chunks), NULL) : chunks;
}
